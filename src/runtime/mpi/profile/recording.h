// Starts and ends the recording of a process. Without CARPOOL_PROFILE none of these does anything.
#pragma once

#include <span>

#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// Before MPI_Init or MPI_Session_init, which start threads and change the environment.
void note_process_before_mpi();

// Collective, over a communicator whose party has just been founded. It acts only once, and only if that has
// all the job's ranks. `operations` are the names of the MPI functions, by their numbers.
// Signals may be used if Carpool can hide them from the program.
void start_recording(MPI_Comm comm, std::span<const std::string_view> operations, bool may_use_signals);

// Before the last session ends. MPI_Finalize is noticed without this.
void finish_recording();

}  // namespace carpool::runtime
