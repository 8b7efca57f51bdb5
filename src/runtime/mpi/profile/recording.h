// The profiler's start and end, as far as they need the MPI.
#pragma once

#include <span>

#include "common/settings.h"
#include "runtime/engine/stats.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// Once, and collective over `private_comm`. That is Carpool's copy of `comm`, which has all the job's ranks.
// The last two are as in profiler/start.h.
void start_recording(MPI_Comm comm, MPI_Comm private_comm, const Settings& settings, const Stats& stats,
                     std::uint64_t node_key, std::span<const std::string_view> operations,
                     bool may_use_signals);

// Before the last session ends. MPI_Finalize is noticed without this. Harmless if nothing is recorded.
void finish_recording();

}  // namespace carpool::runtime
