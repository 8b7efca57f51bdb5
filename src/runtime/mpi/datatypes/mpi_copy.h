#pragma once

#include <span>

#include "runtime/memory/gpu/runs.h"
#include "runtime/mpi/host/mpi_network.h"

namespace carpool::runtime {

// Copies possible device memory without a driver: the MPI does it, as a message from this rank to itself.
void copy_through_mpi(Direction direction, std::span<const DeviceRuns> all, const MpiNetwork& network);

}  // namespace carpool::runtime
