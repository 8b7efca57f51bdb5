// Copies between elements of a datatype at `origin` and packed bytes, from any packed offset on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "buffer/datatype.h"
#include "host_mpi/mpi_network.h"

namespace carpool {

enum class Direction : std::uint8_t { pack, unpack };

struct Packing {
  Direction direction;
  const Datatype& type;
  std::uintptr_t origin;
  std::size_t offset;
  std::span<std::byte> packed;
};

void copy_on_host(const Packing& packing);

// For elements that may be in device memory: a message to this same rank lets the MPI do the copy.
void copy_through_mpi(const Packing& packing, const MpiNetwork& network);

}  // namespace carpool
