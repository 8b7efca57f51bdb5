#include "runtime/mpi/state/communicator.h"

namespace carpool::runtime {

Communicator::Communicator(Process& process, MPI_Comm comm)
    : process_(process),
      comm_(comm),
      rank_(query<int>(mpi().Comm_rank, comm)),
      size_(query<int>(mpi().Comm_size, comm)),
      is_automatic_(process.settings().policy == Policy::automatic),
      is_racing_(is_automatic_ && !process.settings().verify),
      context_(process.contexts().of(comm)),
      lasting_comm_(std::make_shared<std::atomic<MPI_Comm>>(comm)),
      // Under --verify the MPI makes every call itself.
      mpi_call_count_(context_ && !process.settings().verify ? context_->counted_calls() : 0) {
  if (query<int>(mpi().Comm_test_inter, comm) != 0) {
    lasting_reason_ = Reason::intercommunicator;
  } else if (!context_ || context_->reason_against_all_calls() != Reason::none) {
    lasting_reason_ = context_ ? context_->reason_against_all_calls() : Reason::outsiders;
  } else if (is_automatic_ && size_ == 1) {
    lasting_reason_ = Reason::one_rank;
  }
}

void Communicator::set_up() {
  auto outcome = MpiTeam::set_up(process_, context_, lasting_comm_, MpiTeam::Purpose::communicator);
  if (const Reason* failure = std::get_if<Reason>(&outcome)) {
    lasting_reason_ = *failure;
    return;
  }
  team_ = std::get<std::shared_ptr<MpiTeam>>(std::move(outcome));
  contests_.resize(kOperationNames.size());
}

void Communicator::do_what_is_due(Operation operation) {
  if (!team_ && (!is_automatic_ || persistent_races_ || calls_ > process_.settings().set_up_after)) set_up();
  if (!team_) return;
  team_->queue().finish_all();
  team_->stall_report().begin(operation);
  for (; !unscored_.empty(); unscored_.pop_back()) unscored_.back()->score(*team_);
  if (persistent_races_ && persistent_races_->is_look_due())
    persistent_races_->look(*team_, [this] { return set_up_for_persistent_request(); });
}

inline TuningEntry& Communicator::contest_of(const SelectionKey& key) {
  const BySizeClass& contests = contests_[static_cast<std::size_t>(key.operation)];
  const std::size_t size_class = key.size_class();
  return size_class < contests.size() && contests[size_class] ? *contests[size_class] : open_contest(key);
}

TuningEntry& Communicator::open_contest(const SelectionKey& key) {
  BySizeClass& contests = contests_[static_cast<std::size_t>(key.operation)];
  contests.resize(std::max(contests.size(), key.size_class() + 1));
  return *(contests[key.size_class()] = std::make_unique<TuningEntry>(key, *team_));
}

Choice Communicator::next_scored_later(const SelectionKey& key) {
  TuningEntry& contest = contest_of(key);
  const bool has_awaited_scores = contest.awaits_scores();
  const Choice choice = contest.next_call(key.own_largest_block);
  if (contest.awaits_scores() && !has_awaited_scores) unscored_.push_back(&contest);
  return choice;
}

Choice Communicator::choose_blocking(const SelectionKey& key) {
  ++calls_;
  if (key.waits_for_all || (!team_ && !is_automatic_)) catch_up(key.operation);
  if (!team_ && lasting_reason_ != Reason::none) return {lasting_reason_};
  if (!team_) return {calls_ > process_.settings().set_up_after ? Reason::not_set_up : Reason::warming_up};
  if (have_readers_lagged_ && key.operation == Operation::bcast) return {Reason::late_readers};
  if (!is_automatic_) return {};
  if (const Reason reason = reason_against(key, *team_); reason != Reason::none) return {reason};
  if (!is_racing_ || !key.is_raced) return {Reason::none, widest_config(key, *team_)};
  if (!key.waits_for_all) return next_scored_later(key);
  return contest_of(key).next_blocking_call(*team_, key.own_largest_block);
}

Choice Communicator::choose_nonblocking(const SelectionKey& key) {
  if (const Reason reason = context_->reason_against_pending_calls(); reason != Reason::none) return {reason};
  ++calls_;
  if (size_ == 1 && !team_) set_up();
  if (!team_) return {lasting_reason_ != Reason::none ? lasting_reason_ : Reason::not_set_up};
  if (team_->is_barred_by_gpus()) return {Reason::gpu_runtime};
  if (!is_racing_) return {};
  Choice choice = next_scored_later(key);
  choice.timing = nullptr;
  return choice;
}

TeamOrReason Communicator::set_up_for_persistent_request() {
  TeamOrReason outcome =
      MpiTeam::set_up(process_, context_, lasting_comm_, MpiTeam::Purpose::persistent_request);
  const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome);
  if (team != nullptr && (*team)->is_barred_by_gpus()) return Reason::gpu_runtime;
  return outcome;
}

void Communicator::plan_persistent(const SelectionKey& key, OwnRequests::Persistent& plan) {
  plan.lasting_reason = context_->reason_against_pending_calls();
  if (plan.lasting_reason != Reason::none) return;
  // The MPI's own init waits for nobody, so the set-up is left to a call that does.
  if (is_automatic_) {
    if (!persistent_races_) persistent_races_ = std::make_shared<PersistentTuning>(is_racing_);
    plan.races = persistent_races_;
    plan.entry = plan.races->enter(key, plan.call);
    return;
  }
  const TeamOrReason outcome = set_up_for_persistent_request();
  if (const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome)) return plan.call->run_on(*team);
  plan.lasting_reason = std::get<Reason>(outcome);
}

}  // namespace carpool::runtime
