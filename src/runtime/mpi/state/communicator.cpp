#include "runtime/mpi/state/communicator.h"

namespace carpool::runtime {

Communicator::Communicator(Process& process, MPI_Comm comm)
    : process_(process),
      comm_(comm),
      rank_(query<int>(mpi().Comm_rank, comm)),
      size_(query<int>(mpi().Comm_size, comm)),
      is_automatic_(process.settings().policy == Policy::automatic),
      is_tuning_(is_automatic_ && !process.settings().verify),
      context_(process.contexts().of(comm)),
      shared_comm_(std::make_shared<std::atomic<MPI_Comm>>(comm)),
      // Under --verify the MPI makes every call itself.
      mpi_call_count_(context_ && !process.settings().verify ? context_->counted_calls() : 0) {
  if (query<int>(mpi().Comm_test_inter, comm) != 0) {
    permanent_reason_ = Reason::intercommunicator;
  } else if (!context_ || context_->reason_against_all_calls() != Reason::none) {
    permanent_reason_ = context_ ? context_->reason_against_all_calls() : Reason::outsiders;
  } else if (is_automatic_ && size_ == 1) {
    permanent_reason_ = Reason::one_rank;
  }
}

void Communicator::set_up() {
  auto outcome = MpiTeam::set_up(process_, context_, shared_comm_, MpiTeam::Purpose::communicator);
  if (const Reason* failure = std::get_if<Reason>(&outcome)) {
    permanent_reason_ = *failure;
    return;
  }
  team_ = std::get<std::shared_ptr<MpiTeam>>(std::move(outcome));
  tuning_entries_.resize(kOperationNames.size());
}

void Communicator::set_up_and_score(Operation operation) {
  if (!team_ && (!is_automatic_ || persistent_tuning_ || calls_ > process_.settings().set_up_after)) set_up();
  if (!team_) return;
  team_->queue().finish_all();
  team_->stall_report().begin(operation);
  for (; !unscored_.empty(); unscored_.pop_back()) unscored_.back()->score(team_->sum_over_ranks());
  if (persistent_tuning_ && persistent_tuning_->is_check_due())
    persistent_tuning_->check_and_score(*team_, [this] { return set_up_for_persistent_request(); });
}

inline TuningEntry& Communicator::tuning_entry(const SelectionKey& key) {
  const BySizeClass& entries = tuning_entries_[static_cast<std::size_t>(key.operation)];
  const std::size_t size_class = key.size_class();
  return size_class < entries.size() && entries[size_class] ? *entries[size_class] : add_tuning_entry(key);
}

TuningEntry& Communicator::add_tuning_entry(const SelectionKey& key) {
  BySizeClass& entries = tuning_entries_[static_cast<std::size_t>(key.operation)];
  entries.resize(std::max(entries.size(), key.size_class() + 1));
  return *(entries[key.size_class()] = std::make_unique<TuningEntry>(key, team_->config(), process_.stats()));
}

Choice Communicator::next_scored_later(const SelectionKey& key) {
  TuningEntry& entry = tuning_entry(key);
  const bool has_awaited_scores = entry.awaits_scores();
  const Choice choice = entry.next_call(key.own_largest_block);
  if (entry.awaits_scores() && !has_awaited_scores) unscored_.push_back(&entry);
  return choice;
}

Choice Communicator::choose_blocking(const SelectionKey& key) {
  ++calls_;
  if (key.waits_for_all || (!team_ && !is_automatic_)) run_deferred(key.operation);
  if (!team_ && permanent_reason_ != Reason::none) return {permanent_reason_};
  if (!team_) return {calls_ > process_.settings().set_up_after ? Reason::not_set_up : Reason::warming_up};
  if (have_readers_lagged_ && key.algorithm->root_decides) return {Reason::late_readers};
  if (!is_automatic_) return {};
  if (key.block > 0 && key.block > key.limit_under_auto(team_->config())) return {Reason::large_blocks};
  if (!is_tuning_ || !key.is_tuned)
    return {Reason::none, &(untuned_config_ = key.widest_config(team_->config()))};
  if (!key.waits_for_all) return next_scored_later(key);
  return tuning_entry(key).next_blocking_call(key.own_largest_block, team_->sum_over_ranks());
}

Choice Communicator::choose_nonblocking(const SelectionKey& key) {
  if (const Reason reason = context_->reason_against_pending_calls(); reason != Reason::none) return {reason};
  ++calls_;
  if (size_ == 1 && !team_) set_up();
  if (!team_) return {permanent_reason_ != Reason::none ? permanent_reason_ : Reason::not_set_up};
  if (team_->is_barred_by_gpus()) return {Reason::gpu_runtime};
  if (!is_tuning_) return {};
  Choice choice = next_scored_later(key);
  choice.timing = nullptr;
  return choice;
}

TeamOrReason Communicator::set_up_for_persistent_request() {
  TeamOrReason outcome =
      MpiTeam::set_up(process_, context_, shared_comm_, MpiTeam::Purpose::persistent_request);
  const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome);
  if (team != nullptr && (*team)->is_barred_by_gpus()) return Reason::gpu_runtime;
  return outcome;
}

void Communicator::plan_persistent(const SelectionKey& key, OwnRequests::Persistent& plan) {
  plan.permanent_reason = context_->reason_against_pending_calls();
  if (plan.permanent_reason != Reason::none) return;
  // The MPI's own init waits for nobody, so the set-up is left to a call that does.
  if (is_automatic_) {
    if (!persistent_tuning_) persistent_tuning_ = std::make_shared<PersistentTuning>(is_tuning_);
    plan.tuning = persistent_tuning_;
    plan.entry = plan.tuning->enter(key, plan.call);
    return;
  }
  const TeamOrReason outcome = set_up_for_persistent_request();
  if (const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome)) return plan.call->run_on(*team);
  plan.permanent_reason = std::get<Reason>(outcome);
}

}  // namespace carpool::runtime
