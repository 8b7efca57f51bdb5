#include "runtime/mpi/state/communicator.h"

namespace carpool::runtime {

Communicator::Communicator(Process& process, MPI_Comm comm)
    : process_(process),
      comm_(comm),
      rank_(query<int>(mpi().Comm_rank, comm)),
      size_(query<int>(mpi().Comm_size, comm)),
      is_automatic_(process.settings().policy == Policy::automatic),
      is_racing_(is_automatic_ && !process.settings().verify),
      party_(process.parties().of(comm)),
      lasting_comm_(std::make_shared<std::atomic<MPI_Comm>>(comm)),
      // Under --verify the MPI makes every call itself.
      mpi_call_count_(party_ && !process.settings().verify ? party_->counted_calls() : 0) {
  if (query<int>(mpi().Comm_test_inter, comm) != 0) {
    lasting_reason_ = Reason::intercommunicator;
  } else if (!party_ || party_->reason_against_all_calls() != Reason::none) {
    lasting_reason_ = party_ ? party_->reason_against_all_calls() : Reason::outsiders;
  } else if (is_automatic_ && size_ == 1) {
    lasting_reason_ = Reason::one_rank;
  }
}

void Communicator::set_up() {
  auto outcome = Engine::set_up(process_, party_, lasting_comm_, Engine::Purpose::communicator);
  if (const Reason* obstacle = std::get_if<Reason>(&outcome)) {
    lasting_reason_ = *obstacle;
    return;
  }
  engine_ = std::get<std::shared_ptr<Engine>>(std::move(outcome));
  contests_.resize(kOperationNames.size());
}

void Communicator::do_what_is_due(Operation operation) {
  if (!engine_ && (!is_automatic_ || persistent_races_ || calls_ > process_.settings().set_up_after))
    set_up();
  if (!engine_) return;
  engine_->backlog().finish_all();
  engine_->stall_report().begin(operation);
  for (; !unscored_.empty(); unscored_.pop_back()) unscored_.back()->score(*engine_);
  if (persistent_races_ && persistent_races_->is_look_due())
    persistent_races_->look(*engine_, [this] { return set_up_for_persistent_request(); });
}

inline Contest& Communicator::contest_of(const Subject& subject) {
  const BySizeClass& contests = contests_[static_cast<std::size_t>(subject.operation)];
  const std::size_t size_class = subject.size_class();
  return size_class < contests.size() && contests[size_class] ? *contests[size_class] : open_contest(subject);
}

Contest& Communicator::open_contest(const Subject& subject) {
  BySizeClass& contests = contests_[static_cast<std::size_t>(subject.operation)];
  contests.resize(std::max(contests.size(), subject.size_class() + 1));
  return *(contests[subject.size_class()] = std::make_unique<Contest>(subject, *engine_));
}

Choice Communicator::next_scored_later(const Subject& subject) {
  Contest& contest = contest_of(subject);
  const bool has_awaited_scores = contest.awaits_scores();
  const Choice choice = contest.next_call(subject.own_largest_block);
  if (contest.awaits_scores() && !has_awaited_scores) unscored_.push_back(&contest);
  return choice;
}

Choice Communicator::choose_blocking(const Subject& subject) {
  ++calls_;
  if (subject.waits_for_all || (!engine_ && !is_automatic_)) catch_up(subject.operation);
  if (!engine_ && lasting_reason_ != Reason::none) return {lasting_reason_};
  if (!engine_) return {calls_ > process_.settings().set_up_after ? Reason::not_set_up : Reason::warming_up};
  if (have_readers_lagged_ && subject.operation == Operation::bcast) return {Reason::late_readers};
  if (!is_automatic_) return {};
  if (const Reason reason = reason_against(subject, *engine_); reason != Reason::none) return {reason};
  if (!is_racing_ || !subject.is_raced) return {Reason::none, widest_variant(subject, *engine_)};
  if (!subject.waits_for_all) return next_scored_later(subject);
  return contest_of(subject).next_blocking_call(*engine_, subject.own_largest_block);
}

Choice Communicator::choose_nonblocking(const Subject& subject) {
  if (const Reason reason = party_->reason_against_pending_calls(); reason != Reason::none) return {reason};
  ++calls_;
  if (size_ == 1 && !engine_) set_up();
  if (!engine_) return {lasting_reason_ != Reason::none ? lasting_reason_ : Reason::not_set_up};
  if (engine_->is_barred_by_gpus()) return {Reason::gpu_runtime};
  if (!is_racing_) return {};
  Choice choice = next_scored_later(subject);
  choice.timing = nullptr;
  return choice;
}

EngineOrReason Communicator::set_up_for_persistent_request() {
  EngineOrReason outcome =
      Engine::set_up(process_, party_, lasting_comm_, Engine::Purpose::persistent_request);
  const auto* engine = std::get_if<std::shared_ptr<Engine>>(&outcome);
  if (engine != nullptr && (*engine)->is_barred_by_gpus()) return Reason::gpu_runtime;
  return outcome;
}

void Communicator::plan_persistent(const Subject& subject, OwnRequests::Persistent& plan) {
  plan.lasting_reason = party_->reason_against_pending_calls();
  if (plan.lasting_reason != Reason::none) return;
  // The MPI's own init waits for nobody, so the set-up is left to a call that does.
  if (is_automatic_) {
    if (!persistent_races_) persistent_races_ = std::make_shared<PersistentRaces>(is_racing_);
    plan.races = persistent_races_;
    plan.entry = plan.races->enter(subject, plan.call);
    return;
  }
  const EngineOrReason outcome = set_up_for_persistent_request();
  if (const auto* engine = std::get_if<std::shared_ptr<Engine>>(&outcome)) return plan.call->run_on(*engine);
  plan.lasting_reason = std::get<Reason>(outcome);
}

}  // namespace carpool::runtime
