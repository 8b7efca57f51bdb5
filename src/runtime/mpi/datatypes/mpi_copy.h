#pragma once

#include <span>

#include "runtime/memory/gpu/runs.h"
#include "runtime/mpi/host/mpi_network.h"

namespace carpool::runtime {

// For memory that may be a device's, where Carpool has no driver: a message to this same rank lets the MPI
// copy.
void copy_through_mpi(Direction direction, std::span<const DeviceRuns> all, const MpiNetwork& network);

}  // namespace carpool::runtime
