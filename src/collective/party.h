// A party is the processes that started Carpool together: those of MPI_COMM_WORLD, or of a communicator made
// from a session's group. They have compared settings, and all their communicators share one private one.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/pinned.h"
#include "base/settings.h"
#include "host_mpi/handles.h"

namespace carpool {

class Party : Pinned {
 public:
  // Collective. Ends the job if some process of `root` never joins. `is_crowded` declines the party.
  Party(MPI_Comm root, const SettingsReading& reading, bool is_crowded);

  // These three are the same on all members.
  std::int64_t key() const { return key_; }
  bool has_agreed() const { return has_agreed_; }
  bool was_declined() const { return was_declined_; }

  MPI_Comm private_comm() const { return comm_.get(); }
  int rank() const { return rank_; }
  bool includes_all_of(MPI_Comm comm) const;

  // Once the root is freed the party takes no new communicators, though it lives on for those it has.
  void stop_admitting() { admits_ = false; }
  bool admits() const { return admits_; }

  // Frees the MPI objects while the MPI still runs.
  void disband();

 private:
  void compare_settings(const SettingsReading& reading, bool is_crowded);

  OwnedComm comm_;
  OwnedGroup group_;
  int rank_;
  std::int64_t key_ = 0;
  bool has_agreed_ = true;
  bool was_declined_ = false;
  std::atomic<bool> admits_ = true;
};

}  // namespace carpool
