// The handlers of the calls around which Carpool keeps state. Those of collectives are in mpi/collectives.
// Each is a type whose `run` takes the next definition of the function, and then the call's arguments.
#pragma once

#include <tuple>

#include "runtime/mpi/state/lifetime.h"

namespace carpool::runtime {

// Takes the result of MPI_Init, or of another tool's, and gives the user's.
int start_after_init(int result);

template <auto Function>
struct WithoutNext {
  static int run(auto /*next*/, auto... arguments) { return Function(arguments...); }
};

template <auto Function>
struct WithNext {
  static int run(auto next, auto... arguments) { return Function(next, arguments...); }
};

// The parent is the first argument, and the new communicator the last.
template <bool IsCollectiveOverParent>
struct MakerOfComms {
  static int run(auto next, MPI_Comm parent, auto... rest) {
    return after_comm_made(next(parent, rest...), parent, std::get<sizeof...(rest) - 1>(std::tie(rest...)),
                           IsCollectiveOverParent);
  }
};
using CommMaker = MakerOfComms<true>;
using GroupCommMaker = MakerOfComms<false>;

struct WindowMaker {
  static int run(auto next, auto... arguments) { return after_window_made(next(arguments...)); }
};

int abort_job(MPI_Comm comm, int code);
int free_window(MPI_Win* window);

#ifdef CARPOOL_HAS_SESSIONS
int session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session* session);
int comm_create_from_group(MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler,
                           MPI_Comm* comm);
int session_finalize(MPI_Session* session);
#endif

}  // namespace carpool::runtime
