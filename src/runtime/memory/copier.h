#pragma once

#include <span>

#include "runtime/memory/block_list.h"
#include "runtime/memory/gpu/runs.h"

namespace carpool::runtime {

// Copies between the user's memory and packed bytes where only the MPI knows how.
class Copier {
 public:
  // A whole block of an opaque type.
  virtual void copy_block(Direction direction, const BlockList& list, int peer,
                          std::span<std::byte> packed) const = 0;
  // Memory that may be a device's, for which Carpool has no driver.
  virtual void copy_runs(Direction direction, std::span<const DeviceRuns> all) const = 0;

 protected:
  ~Copier() = default;
};

}  // namespace carpool::runtime
