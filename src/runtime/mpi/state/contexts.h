#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/mpi/state/context.h"

namespace carpool::runtime {

// The contexts of a process. A communicator's context follows from how it was made, never from what is alive
// at some moment, so all members find the same: one made from a session's group passes its context on to
// those made from it, and every other communicator has that of MPI_COMM_WORLD.
class Contexts : NonMovable {
 public:
  explicit Contexts(const SettingsReading& reading);
  ~Contexts();

  // Both are collective, over a communicator that the user has not seen yet.
  void create_for_world();
  void create_for(MPI_Comm root);

  void pass_on(MPI_Comm parent, MPI_Comm child);
  void close_world();

  // Null if there is none. The context of MPI_COMM_WORLD need not include all of `comm`.
  std::shared_ptr<Context> of(MPI_Comm comm);

 private:
  const SettingsReading& reading_;
  OwnedCommKey origin_key_;
  std::mutex mutex_;
  std::shared_ptr<Context> of_world_;
  std::vector<std::weak_ptr<Context>> of_sessions_;
  std::atomic<bool> has_seen_session_ = false;
};

}  // namespace carpool::runtime
