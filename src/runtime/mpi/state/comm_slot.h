// Holds the state of a user's communicator. The slot is an attribute that the communicator gets when it
// is made, and never later: one set by a call in a delete callback would outlive the communicator.
#pragma once

#include <memory>

#include "runtime/mpi/host/recent_lookups.h"
#include "runtime/mpi/state/communicator.h"

namespace carpool::runtime {

class CommSlot {
 public:
  static OwnedCommKey make_key();

  // A duplicate has one already, also from MPI_Comm_idup.
  static void attach(Process& process, MPI_Comm comm);
  // For MPI_Comm_free. The calls in delete callbacks go to the MPI, in whatever order a rank's callbacks run.
  static void close(Process& process, MPI_Comm comm);

  // Null if the communicator has no open slot.
  [[gnu::always_inline]] static Communicator* state_of(Process& process, MPI_Comm comm) {
    Communicator* recent = Recent::find(comm);
    return recent != nullptr ? recent : look_up(process, comm);
  }

  // Changes whenever some state goes.
  static std::uint64_t epoch() { return Recent::epoch(); }
  static void forget_lookups() { Recent::forget_all(); }

 private:
  using Recent = RecentLookups<MPI_Comm, Communicator, ThreadSlot::recent_communicators>;

  static CommSlot* find(Process& process, MPI_Comm comm);
  static Communicator* look_up(Process& process, MPI_Comm comm);
  static int on_copy(MPI_Comm comm, int key, void* extra, void* slot, void* copy, int* copied);
  static int on_delete(MPI_Comm comm, int key, void* slot, void* extra);

  std::unique_ptr<Communicator> state_;  // From the first call that could be served.
  bool is_closed_ = false;
};

}  // namespace carpool::runtime
