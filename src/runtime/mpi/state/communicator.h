#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/mpi/datatypes/type_cache.h"
#include "runtime/mpi/requests/persistent_tuning.h"
#include "runtime/mpi/state/mpi_call_count.h"
#include "runtime/mpi/state/mpi_team.h"
#include "runtime/mpi/state/tuning_entry.h"

namespace carpool::runtime {

// Carpool's state for one of the user's communicators. Every decision here rests on what all members know
// alike.
class Communicator : NonMovable {
 public:
  Communicator(Process& process, MPI_Comm comm);
  ~Communicator() { *lasting_comm_ = mpi().comm_null; }

  Process& process() const { return process_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_automatic() const { return is_automatic_; }

  // Why every call passes through, if they do. The rest is for when they do not.
  Reason lasting_reason() const {
    // A session may outlive MPI_COMM_WORLD.
    return lasting_reason_ == Reason::none && context_->is_disbanded() ? Reason::outsiders : lasting_reason_;
  }

  // One on which errors return. Before the set-up it need not include the other members.
  MPI_Comm private_comm() const { return context_->private_comm(); }
  const LastingComm& lasting_comm() const { return lasting_comm_; }
  TypeCache& type_cache() { return type_cache_; }

  // These are collective, and so for valid calls only: one rank alone may make an invalid one.
  Choice choose_blocking(const SelectionKey& key);
  Choice choose_nonblocking(const SelectionKey& key);
  // Does what is due and needs all ranks. Only for a call that waits for them anyway.
  void catch_up(Operation operation) {
    have_readers_lagged_ = false;
    if (!team_ || !unscored_.empty() || persistent_races_) do_what_is_due(operation);
  }
  // Gives the plan its team now or later, or else the reason why it never has one.
  void plan_persistent(const SelectionKey& key, OwnRequests::Persistent& plan);

  // After a choice of Carpool's path.
  const std::shared_ptr<MpiTeam>& team() const { return team_; }
  // After a meeting, whether it was served or handed back.
  void note_meeting(const Agenda& agenda, Signature signature) {
    have_readers_lagged_ |= signature == kReadersLag;
    if (!kIsOpenMpi && !is_refusal(signature)) mpi_call_count_.make_up_for(agenda, signature, comm_);
  }

 private:
  using BySizeClass = std::vector<std::unique_ptr<TuningEntry>>;

  void set_up();
  void do_what_is_due(Operation operation);
  TeamOrReason set_up_for_persistent_request();
  Choice next_scored_later(const SelectionKey& key);
  TuningEntry& contest_of(const SelectionKey& key);
  [[gnu::cold]] TuningEntry& open_contest(const SelectionKey& key);

  Process& process_;
  MPI_Comm comm_;
  int rank_;
  int size_;
  bool is_automatic_;
  bool is_racing_;
  bool have_readers_lagged_ = false;  // Since all ranks last met.
  Reason lasting_reason_ = Reason::none;
  std::uint64_t calls_ = 0;  // Those that could be served.
  std::shared_ptr<Context> context_;
  std::shared_ptr<MpiTeam> team_;
  LastingComm lasting_comm_;
  TypeCache type_cache_;
  MpiCallCount mpi_call_count_;
  std::vector<BySizeClass> contests_;  // By operation.
  std::vector<TuningEntry*> unscored_;
  std::shared_ptr<PersistentTuning> persistent_races_;
};

}  // namespace carpool::runtime
