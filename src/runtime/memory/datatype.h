#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/memory/dataloop.h"

namespace carpool::runtime {

// An MPI datatype in bytes.
struct Datatype {
  Dataloop element;               // One unit, whose stride is the type's extent.
  std::ptrdiff_t first_byte = 0;  // The true lower bound.
  // The MPI's layout differs from ours, so the MPI must pack it. Only the size and extent are then valid.
  bool is_opaque = false;

  std::size_t size() const { return element.unit_bytes; }
  std::ptrdiff_t extent() const { return element.stride; }
  std::uintptr_t start_of_element() const { return static_cast<std::uintptr_t>(element.offset); }
  // Whether this many bytes of consecutive elements are contiguous.
  bool is_gapless(std::size_t bytes) const {
    return !element.parts && (bytes <= size() || extent() == static_cast<std::ptrdiff_t>(size()));
  }
};

// Stands for the type of an empty block, which must not be queried. Exit handlers may still need it.
inline const Datatype& kNoElements = *new Datatype;

}  // namespace carpool::runtime
