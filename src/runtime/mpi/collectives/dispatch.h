// The path of every collective, in every form: decode, validate, select, and then either describe and start
// the call or pass it through to the MPI.
#pragma once

#include <chrono>
#include <map>
#include <tuple>

#include "runtime/mpi/collectives/alltoall.h"
#include "runtime/mpi/collectives/hierarchical.h"
#include "runtime/mpi/state/comm_slot.h"

namespace carpool::runtime {

// Replaces an Ialltoallw's arrays of types by copies. Open MPI reads them when the call ends, and its Fortran
// bindings keep them that long only for a request of its own.
class TypeArrayCopies {
 public:
  template <typename SendBlocks, typename ReceiveBlocks>
  TypeArrayCopies(const Arguments<SendBlocks, ReceiveBlocks>& call, int peers) {
    if constexpr (HasTypeForEach<SendBlocks>) {
      for (const MPI_Datatype* types :
           {call.receive.blocks.types, call.in_place() ? nullptr : call.send.blocks.types}) {
        if (types != nullptr) copies_[types].assign(types, types + peers);
      }
    }
  }

  template <typename Argument>
  Argument operator()(Argument argument) const {
    if constexpr (std::is_same_v<Argument, const MPI_Datatype*>) {
      if (const auto copy = copies_.find(argument); copy != copies_.end()) return copy->second.data();
    }
    return argument;
  }

 private:
  std::map<const MPI_Datatype*, std::vector<MPI_Datatype>> copies_;
};

// The handler of one served MPI function. `next` is the function that Carpool stands before.
template <Operation Served>
class Dispatch {
  using Decode = Decoder<blocking_form(Served)>;
  static constexpr Form kForm = form_of(Served);
  static_assert(kForm == Form::blocking || !Decode::kAlgorithm.is_hierarchical(),
                "Ranks may hand a hierarchical collective back to the MPI, which takes a blocking call");

  struct Outcome {
    Reason reason_to_pass = Reason::none;
    int error = MPI_SUCCESS;
    Autotuner* timing = nullptr;
    Communicator* communicator = nullptr;  // Only if it has more to do once the MPI has made the call.
  };

 public:
  template <typename... List>
  [[gnu::always_inline]] static int run(int (*next)(List...), List... list) {
    Process* process = Process::running();
    if (process == nullptr) return next(list...);
    auto call = Decode::decode(list...);
    if constexpr (kForm == Form::blocking) {
      return serve_or_pass(
          *process, call,
          [&](Communicator & communicator, const Validation& valid)
              __attribute__((always_inline)) { return run_blocking(call, valid, communicator); },
          next, list...);
    } else {
      MPI_Request* request = std::get<sizeof...(List) - 1>(std::tie(list...));
      if constexpr (kForm == Form::persistent) {
        return init_persistent(*process, call, request, [&] { return next(list...); });
      } else {
        return serve_or_pass(
            *process, call,
            [&](Communicator& communicator, const Validation& valid) {
              return start_nonblocking(call, valid, communicator, request,
                                       [&](const TypeArrayCopies& copies) { return next(copies(list)...); });
            },
            next, list...);
      }
    }
  }

 private:
  // `hold` keeps other threads from freeing the call's handles.
  [[gnu::always_inline]] static Outcome try_to_serve(Process& process, auto& call, HandlesInUse::Hold& hold,
                                                     const auto& serve) {
    if (process.settings().policy == Policy::never) return {Reason::policy};
    if (process.settings().skips(Served)) return {Reason::skipped};
    if (call.comm == mpi().comm_null || call.comm == MPI_Comm{}) return {Reason::invalid_argument};
    try {
      Communicator* communicator = CommSlot::state_of(process, call.comm);
      if (communicator == nullptr) {
        return {query<int>(mpi().Comm_test_inter, call.comm) != 0 ? Reason::intercommunicator
                                                                  : Reason::unseen_communicator};
      }
      if (const Reason reason = communicator->permanent_reason(); reason != Reason::none) return {reason};
      if (is_revoked(call.comm)) return {Reason::fault_tolerance};
      if (calls_may_overlap.load(std::memory_order_relaxed)) {
        hold.take(process.handles_in_use(), call.comm,
                  [call, peers = communicator->size()](std::vector<MPI_Datatype>& types) {
                    call.receive.list_types(peers, types);
                    if (!call.in_place()) call.send.list_types(peers, types);
                  });
      }
      Validation valid = Decode::validate(call, *communicator);
      // Only the MPI can tell whether such a call is valid.
      if (valid.reason_to_pass == Reason::unusual_reduction)
        return {.reason_to_pass = valid.reason_to_pass, .communicator = communicator};
      if (valid.reason_to_pass != Reason::none) return {valid.reason_to_pass};
      valid.key.algorithm = &Decode::kAlgorithm;
      valid.key.operation = Served;
      return serve(*communicator, valid);
    } catch (const std::exception&) {
      return {.error = code_of_current_exception()};
    }
  }

  template <typename... List>
  [[gnu::always_inline]] static int serve_or_pass(Process& process, auto& call, const auto& serve,
                                                  int (*next)(List...), List... list) {
    HandlesInUse::Hold hold;
    const Outcome outcome = try_to_serve(process, call, hold, serve);
    const bool passes = outcome.reason_to_pass != Reason::none;
    if (passes) process.stats().passed_through(Served, outcome.reason_to_pass);

    const std::uint64_t epoch = CommSlot::epoch();
    const int result = passes || outcome.communicator != nullptr
                           ? next(list...)
                           : invoke_errhandler(outcome.error, call.comm);
    if (result != MPI_SUCCESS || (outcome.timing == nullptr && outcome.communicator == nullptr))
      return result;
    // An error handler may have freed the communicator, unless `hold` has put that off.
    if (!calls_may_overlap.load(std::memory_order_relaxed) && CommSlot::epoch() != epoch) return result;
    if (outcome.timing != nullptr) outcome.timing->leave(std::chrono::steady_clock::now());
    if (outcome.communicator == nullptr) return result;
    const int error = if_successful(result, [communicator = outcome.communicator, passes] {
      passes ? communicator->run_deferred(Served)
             : communicator->team()->verify(communicator->team()->blocking_call());
    });
    return invoke_errhandler(error, call.comm);
  }

  [[gnu::always_inline]] static Outcome run_blocking(const auto& call, const Validation& valid,
                                                     Communicator& communicator) {
    const Choice choice = communicator.choose_blocking(SelectionKey(valid.key));
    if (choice.reason_to_pass != Reason::none)
      return {.reason_to_pass = choice.reason_to_pass, .timing = choice.timing};
    MpiTeam& team = *communicator.team();
    describe_call(team.blocking_call(), call, valid, communicator);
    const auto [reason, error] = team.run_blocking_call(*choice.config);
    if constexpr (Decode::kAlgorithm.is_hierarchical())
      communicator.note_hierarchical_call(team.blocking_call());
    // Under --verify the call has run on a copy, and the MPI's is due.
    return {reason, error, choice.timing,
            reason == Reason::none && team.is_verified() ? &communicator : nullptr};
  }

  static std::shared_ptr<PendingCall> make_pending(const auto& call, const Validation& valid,
                                                   Communicator& communicator, std::shared_ptr<MpiTeam> team,
                                                   std::size_t least_bundle_limit) {
    auto pending = std::make_shared<PendingCall>(communicator.shared_comm());
    pending->run_on(std::move(team));
    describe_call(*pending, call, valid, communicator);
    pending->keep_types(least_bundle_limit);
    return pending;
  }

  static Outcome start_nonblocking(const auto& call, const Validation& valid, Communicator& communicator,
                                   MPI_Request* request, const auto& pass_through) {
    if (request == nullptr) return {Reason::invalid_argument};
    const Choice choice = communicator.choose_nonblocking(SelectionKey(valid.key));
    if (choice.reason_to_pass != Reason::none) return {choice.reason_to_pass};
    PendingCall::StartReference start_reference;
    if (communicator.team()->is_verified()) {
      start_reference = [request, &pass_through, copies = TypeArrayCopies(call, communicator.size())] {
        check(pass_through(copies));
        return *request;
      };
    }
    *request = communicator.process().requests().start(
        make_pending(call, valid, communicator, communicator.team(), choice.config->bundle_limit),
        *choice.config, communicator.private_comm(), start_reference);
    return {};
  }

  // The MPI makes its own request in any case, and judges the arguments first.
  static int init_persistent(Process& process, auto& call, MPI_Request* request, const auto& pass_through) {
    if (request == nullptr) return pass_through();
    // MPICH 5 gives MPI_SUCCESS for a call that it has refused, once a handler of the user's has run.
    *request = mpi().request_null;
    const int result = pass_through();
    if (result != MPI_SUCCESS || *request == mpi().request_null) return result;

    OwnRequests::Persistent plan{Served, &process.stats()};
    HandlesInUse::Hold hold;
    const Outcome outcome =
        try_to_serve(process, call, hold, [&](Communicator& communicator, const Validation& valid) {
          plan.call = make_pending(call, valid, communicator, nullptr, 0);
          communicator.plan_persistent(valid.key, plan);
          return Outcome{plan.permanent_reason};
        });
    plan.permanent_reason = outcome.reason_to_pass;
    return invoke_errhandler(
        if_successful(outcome.error, [&] { process.requests().add(*request, std::move(plan)); }), call.comm);
  }
};

}  // namespace carpool::runtime
