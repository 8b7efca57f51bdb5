// What every served call has in common: it is tried, and else handed to the MPI.
#pragma once

#include "runtime/mpi/state/comm_slot.h"

namespace carpool::runtime {

struct Outcome {
  Choice choice;
  int error = MPI_SUCCESS;
  MpiTeam* unverified =
      nullptr;  // Under --verify it has made a blocking call on a copy, and the MPI's is due.
};

constexpr Outcome passing(Reason reason) { return {{reason}}; }

inline Outcome served(const Choice& choice, int error, MpiTeam& team) {
  return {choice, error, team.process().settings().verify ? &team : nullptr};
}

// `call` has `comm`, and `list_types` for the handles that must last as long as `hold`.
template <typename CollectiveArgs, typename Attempt>
[[gnu::always_inline]] inline Outcome try_to_serve(Process& process, Operation operation,
                                                   const CollectiveArgs& call, HandlesInUse::Hold& hold,
                                                   const Attempt& attempt) {
  if (process.settings().policy == Policy::never) return passing(Reason::policy);
  if (process.settings().skips(operation)) return passing(Reason::skipped);
  if (call.comm == mpi().comm_null || call.comm == MPI_Comm{}) return passing(Reason::invalid_argument);
  try {
    Communicator* communicator = CommSlot::state_of(process, call.comm);
    if (communicator == nullptr) {
      return passing(query<int>(mpi().Comm_test_inter, call.comm) != 0 ? Reason::intercommunicator
                                                                       : Reason::unseen_communicator);
    }
    if (const Reason reason = communicator->lasting_reason(); reason != Reason::none) return passing(reason);
    if (is_revoked(call.comm)) return passing(Reason::fault_tolerance);
    if (calls_may_overlap.load(std::memory_order_relaxed)) {
      hold.take(process.handles_in_use(), call.comm,
                [&](std::vector<MPI_Datatype>& types) { call.list_types(communicator->size(), types); });
    }
    return attempt(*communicator);
  } catch (const std::exception&) {
    return {{}, code_of_current_exception()};
  }
}

// Whether the state of every communicator is still there. An error handler may have freed the call's own.
class StateCheck {
 public:
  bool is_intact() const {
    return calls_may_overlap.load(std::memory_order_relaxed) || CommSlot::epoch() == epoch_;
  }

 private:
  std::uint64_t epoch_ = CommSlot::epoch();
};

template <typename CollectiveArgs, typename Attempt, typename PassThrough>
[[gnu::always_inline]] inline int serve(Operation operation, const CollectiveArgs& call,
                                        const Attempt& attempt, const PassThrough& pass_through) {
  Process* process = Process::running();
  if (process == nullptr) return pass_through();

  HandlesInUse::Hold hold;
  const Outcome outcome = try_to_serve(*process, operation, call, hold, attempt);
  const bool passes = outcome.choice.reason_to_pass != Reason::none;
  if (passes) process->stats().passed_through(operation, outcome.choice.reason_to_pass);
  const StateCheck state;
  const int result =
      passes || outcome.unverified != nullptr ? pass_through() : invoke_errhandler(outcome.error, call.comm);
  if (result != MPI_SUCCESS || !state.is_intact()) return result;
  if (outcome.choice.timing != nullptr) outcome.choice.timing->leave(std::chrono::steady_clock::now());
  if (outcome.unverified == nullptr) return result;
  return invoke_errhandler(
      if_successful(result, [&] { outcome.unverified->verify_blocking_call(operation); }), call.comm);
}

}  // namespace carpool::runtime
