// Follows the MPI's start and end, communicators and types, and the windows that keep waiting ranks awake.
// Each function takes the MPI's result for the call that has just been made, and gives the user's.
#pragma once

#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// Harmless when repeated, and when no real MPI has started.
int after_init(int result);

int after_comm_made(int result, MPI_Comm parent, const MPI_Comm* comm, bool is_collective_over_parent);

// These make the call themselves.
int free_comm(int (*next)(MPI_Comm*), MPI_Comm* comm);
int free_type(int (*next)(MPI_Datatype*), MPI_Datatype* type);
int free_op(int (*next)(MPI_Op*), MPI_Op* operation);

int after_window_made(int result);
int after_window_freed(int result);

#ifdef CARPOOL_HAS_SESSIONS
int after_session_init(int result, const MPI_Session* session);
int after_comm_from_group(int result, const MPI_Comm* comm);
int finalize_session(MPI_Session* session);
#endif

}  // namespace carpool::runtime
