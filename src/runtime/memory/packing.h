// Copies between elements of a datatype at `origin` and packed bytes, from any packed offset on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/memory/datatype.h"
#include "runtime/memory/gpu/runs.h"

namespace carpool::runtime {

struct Packing {
  Direction direction;
  const Datatype& type;
  std::uintptr_t origin;
  std::size_t offset;
  std::span<std::byte> packed;
};

void copy_on_host(const Packing& packing);

}  // namespace carpool::runtime
