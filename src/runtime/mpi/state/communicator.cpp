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
  if (!is_tuning_) return;
  tuning_entries_.resize(kOperationNames.size());
  inherited_ =
      process_.tuning_history().agree_on_results(*team_->config().layout, rank_, team_->sum_over_ranks());
}

void Communicator::set_up_at_once() {
  if (permanent_reason() == Reason::none) set_up();
  if (team_ && size_ > 1 && expects_nonblocking_calls() && has_known_orders())
    team_->orders().learn_small_iallreduce();
}

// A program that makes many communicators keeps few of them for long.
bool Communicator::wants_next_child_set_up() {
  constexpr int kMostChildren = 8;
  return permanent_reason() == Reason::none && expects_nonblocking_calls() && children_ < kMostChildren &&
         ++children_ > 0;
}

const Neighbours* Communicator::neighbours() {
  if (!neighbours_) {
    neighbours_ = Neighbours::of(comm_);
    has_usual_topology_ = neighbours_ && neighbours_->is_cartesian && neighbours_->are_usual();
  }
  return neighbours_ ? &*neighbours_ : nullptr;
}

// By a nonblocking call, which MPICH does not count.
void Communicator::agree_on_graph() {
  if (permanent_reason() != Reason::none || !context_->includes_all_of(comm_)) return;
  std::int64_t is_unusual = neighbours()->are_usual() ? 0 : 1;
  auto request =
      query<MPI_Request>(mpi().Iallreduce, MPI_IN_PLACE, &is_unusual, 1, mpi().int64, mpi().max, comm_);
  check(mpi().Wait(&request, MPI_STATUS_IGNORE));
  has_usual_topology_ = is_unusual == 0;
}

// The set-up costs about as much as the MPI's sending of 32 messages from each rank. It sends one for each
// block, except that it joins those of an Alltoall that are tiny.
std::uint64_t Communicator::weight_of(const SelectionKey& key) const {
  constexpr std::size_t kLargestJoined = 128;
  const bool sends_every_block =
      has_sizes_by_pair(key.operation) ||
      (blocking_form(key.operation) == Operation::alltoall && key.block > kLargestJoined);
  return sends_every_block && size_ >= 16 ? size_ / 4 : 1;
}

void Communicator::set_up_and_score(Operation operation) {
  if (!team_ && (!is_automatic_ || persistent_tuning_ || calls_ > process_.settings().set_up_after)) set_up();
  if (!team_) return;
  team_->queue().finish_all();
  team_->stall_report().begin(operation);
  team_->orders().learn();
  for (; !unscored_.empty(); unscored_.pop_back()) unscored_.back()->score(team_->sum_over_ranks());
  if (persistent_tuning_ && persistent_tuning_->is_check_due())
    persistent_tuning_->check_and_score(*team_,
                                        std::bind_front(&Communicator::set_up_for_persistent_request, this));
}

inline TuningEntry& Communicator::tuning_entry(const SelectionKey& key) {
  const BySizeClass& entries = tuning_entries_[static_cast<std::size_t>(key.operation)];
  const std::size_t size_class = key.size_class();
  return size_class < entries.size() && entries[size_class] ? *entries[size_class] : add_tuning_entry(key);
}

TuningEntry& Communicator::add_tuning_entry(const SelectionKey& key) {
  BySizeClass& entries = tuning_entries_[static_cast<std::size_t>(key.operation)];
  entries.resize(std::max(entries.size(), key.size_class() + 1));
  std::unique_ptr<TuningEntry>& entry = entries[key.size_class()];
  entry = std::make_unique<TuningEntry>(key, team_->config(), process_.stats(), process_.tuning_history());
  if (const auto decision = TuningHistory::find(inherited_, key.operation, key.size_class()))
    entry->inherit(*decision);
  return *entry;
}

Choice Communicator::next_scored_later(const SelectionKey& key) {
  TuningEntry& entry = tuning_entry(key);
  const bool has_awaited_scores = entry.awaits_scores();
  const Choice choice = entry.next_call(key);
  if (entry.awaits_scores() && !has_awaited_scores) unscored_.push_back(&entry);
  return choice;
}

// The MPI lets ranks run far ahead of a root, and programs count on that. Only a Bcast can be handed back
// when the ring of slots is full, so the others are served only while it surely has room.
bool Communicator::may_find_the_slots_full(const SelectionKey& key) {
  const std::uint64_t lead = SlotRing::lead_for(key.block > 0 ? key.block : SIZE_MAX, 0);
  return ++calls_without_waiting_ > lead && key.algorithm->hand_back == HandBack::nobody && is_automatic_;
}

Choice Communicator::choose_blocking(const SelectionKey& key, OrderRequest* order) {
  if (!team_) calls_ += weight_of(key);
  if (key.waits_for_all || (!team_ && !is_automatic_)) run_deferred(key.operation);
  if (!team_ && permanent_reason_ != Reason::none) return {permanent_reason_};
  if (!team_) return {calls_ > process_.settings().set_up_after ? Reason::not_set_up : Reason::warming_up};
  if (!key.waits_for_all && (may_find_the_slots_full(key) || have_readers_lagged_))
    return {Reason::late_readers};
  if (const Reason reason = team_->admit(key, order, key.waits_for_all || !is_automatic_);
      reason != Reason::none)
    return {reason};
  if (!kIsOpenMpi && mpi_call_count_.must_pass(key.operation, key.size_class())) return {Reason::warming_up};
  if (!is_automatic_) return {};
  if (!is_tuning_ || !key.is_tuned)
    return {Reason::none, &(untuned_config_ = key.widest_config(team_->config()))};
  if (!key.waits_for_all) return next_scored_later(key);
  return tuning_entry(key).next_blocking_call(key, team_->sum_over_ranks());
}

Choice Communicator::choose_nonblocking(const SelectionKey& key, OrderRequest* order) {
  if (const Reason reason = context_->reason_against_pending_calls(); reason != Reason::none) return {reason};
  if (!team_) calls_ += weight_of(key);
  if (size_ == 1 && !team_) set_up();
  if (!team_) return {permanent_reason_ != Reason::none ? permanent_reason_ : Reason::not_set_up};
  if (team_->is_barred_by_gpus()) return {Reason::gpu_runtime};
  if (const Reason reason = team_->admit(key, order, false); reason != Reason::none) return {reason};
  if (!is_tuning_ || !key.is_tuned) return {};
  Choice choice = next_scored_later(key);
  choice.timing = nullptr;
  return choice;
}

TeamOrReason Communicator::set_up_for_persistent_request(const SelectionKey& key, OrderRequest* order) {
  TeamOrReason outcome =
      MpiTeam::set_up(process_, context_, shared_comm_,
                      key.algorithm->is_hierarchical() ? MpiTeam::Purpose::persistent_hierarchical
                                                       : MpiTeam::Purpose::persistent_alltoall);
  const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome);
  if (team == nullptr) return outcome;
  const Reason reason = (*team)->is_barred_by_gpus() ? Reason::gpu_runtime : (*team)->admit(key, order, true);
  return reason == Reason::none ? outcome : reason;
}

void Communicator::plan_persistent(const SelectionKey& key, OrderRequest* order,
                                   OwnRequests::Persistent& plan) {
  plan.permanent_reason = context_->reason_against_pending_calls();
  if (plan.permanent_reason != Reason::none) return;
  // The MPI's own init waits for nobody, so the set-up is left to a call that does.
  if (is_automatic_) {
    if (!persistent_tuning_) persistent_tuning_ = std::make_shared<PersistentTuning>(is_tuning_);
    plan.tuning = persistent_tuning_;
    plan.entry = plan.tuning->enter(key, order, plan.call);
    return;
  }
  plan.permanent_reason = plan.call->run_on(set_up_for_persistent_request(key, order), order);
}

}  // namespace carpool::runtime
