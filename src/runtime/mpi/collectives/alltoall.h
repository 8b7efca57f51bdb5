// MPI_Alltoall, v and w, in all their forms.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "runtime/mpi/collectives/arguments.h"
#include "runtime/mpi/collectives/serve.h"

namespace carpool::runtime {

template <typename Blocks>
bool has_blocks_in_one_place(const Arguments<Blocks>& call, int peers) {
  for (int peer = 0; peer < peers; ++peer) {
    if (call.send.blocks.count(peer) > 0 && call.receive.blocks.count(peer) > 0 &&
        call.send.blocks.displacement(peer) == call.receive.blocks.displacement(peer))
      return true;
  }
  return false;
}

// MPICH also refuses one buffer with disjoint blocks, but that is legal and its check can be turned off.
template <typename Blocks>
bool is_aliased(const Arguments<Blocks>& call, int peers) {
  const auto& [send, receive, comm] = call;
  if (send.start != receive.start || send.type != receive.type ||
      !send.blocks.has_same_counts(receive.blocks))
    return false;
  if constexpr (HasTypeForEach<Blocks>) {
    if (send.blocks.types != receive.blocks.types) return false;
  }
  return has_blocks_in_one_place(call, peers);
}

// A call that the MPI would take.
template <typename Blocks>
class ValidAlltoall {
 public:
  [[gnu::always_inline]] static std::optional<ValidAlltoall> from(const Arguments<Blocks>& call,
                                                                  Communicator& communicator) {
    const int peers = communicator.size();
    const std::optional<CheckedArguments> checked = check_sides(call, {peers, peers}, communicator);
    if (!checked) return std::nullopt;
    if (!call.in_place()) {
      const int rank = communicator.rank();
      if (kIsOpenMpi &&
          bytes_of_block(call.send, checked->send, rank) !=
              bytes_of_block(call.receive, checked->receive, rank) &&
          has_open_mpis_checks(communicator))
        return std::nullopt;
      if (is_aliased(call, peers) && has_mpichs_alias_check(communicator)) return std::nullopt;
    }
    return ValidAlltoall(call, *checked, communicator);
  }

  SelectionKey key(Operation operation) const {
    const std::size_t bytes = Blocks::kAreEqual ? checked_.send.largest_block : 0;
    return {operation, bytes, !Blocks::kAreEqual || bytes > 0, true, checked_.send.largest_block};
  }

  [[gnu::always_inline]] void list(Sides& sides) const {
    list_sides(sides, call_, checked_, {communicator_.size(), communicator_.size()}, communicator_);
    sides.are_equal = Blocks::kAreEqual;
    sides.overlap = call_.send.start == call_.receive.start && call_.send.start != MPI_BOTTOM &&
                    has_blocks_in_one_place(call_, communicator_.size());
  }

  std::shared_ptr<PendingCall> pending(Operation operation, std::shared_ptr<MpiTeam> team,
                                       std::size_t least_bundle_limit) const {
    auto call = std::make_shared<PendingCall>(operation, communicator_.lasting_comm());
    call->run_on(std::move(team));
    list(call->sides());
    call->keep_types(least_bundle_limit);
    return call;
  }

 private:
  ValidAlltoall(const Arguments<Blocks>& call, const CheckedArguments& checked, Communicator& communicator)
      : call_(call), checked_(checked), communicator_(communicator) {}

  const Arguments<Blocks>& call_;
  CheckedArguments checked_;
  Communicator& communicator_;
};

template <typename Blocks>
Outcome exchange_now(Operation operation, const Arguments<Blocks>& call, Communicator& communicator) {
  const auto valid = ValidAlltoall<Blocks>::from(call, communicator);
  if (!valid) return passing(Reason::invalid_argument);
  const Choice choice = communicator.choose_blocking(valid->key(operation));
  if (choice.reason_to_pass != Reason::none) return {choice};
  MpiTeam& team = *communicator.team();
  valid->list(team.sides());
  if (team.saw_gpu_runtime() && communicator.is_automatic() &&
      team.is_true_on_any_rank(team.leaves_to_mpi(team.sides())))
    return {{Reason::gpu_buffer, {}, choice.timing}};
  return served(choice, team.run_exchange(operation, choice.config), team);
}

// Replaces an Ialltoallw's arrays of types by copies. Open MPI reads them when the call ends, and its Fortran
// bindings keep them that long only for a request of its own.
class LastingTypes {
 public:
  template <typename Blocks>
  LastingTypes(const Arguments<Blocks>& call, int peers) {
    if constexpr (HasTypeForEach<Blocks>) {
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

template <typename Blocks, typename PassThrough>
Outcome start_exchange(Operation operation, const Arguments<Blocks>& call, Communicator& communicator,
                       MPI_Request* request, const PassThrough& pass_through) {
  const auto valid = ValidAlltoall<Blocks>::from(call, communicator);
  if (!valid || request == nullptr) return passing(Reason::invalid_argument);
  const Choice choice = communicator.choose_nonblocking(valid->key(operation));
  if (choice.reason_to_pass != Reason::none) return {choice};
  PendingCall::StartTwin start_twin;
  if (communicator.process().settings().verify) {
    start_twin = [request, &pass_through, types = LastingTypes(call, communicator.size())] {
      check(pass_through(types));
      return *request;
    };
  }
  *request = communicator.process().requests().start(
      valid->pending(operation, communicator.team(), choice.config.bundle_limit), choice.config,
      communicator.private_comm(), start_twin);
  return {choice};
}

template <typename Blocks>
Outcome plan_exchange(const Arguments<Blocks>& call, Communicator& communicator,
                      OwnRequests::Persistent& plan) {
  const auto valid = ValidAlltoall<Blocks>::from(call, communicator);
  if (!valid) return passing(Reason::invalid_argument);
  plan.call = valid->pending(plan.operation, nullptr, 0);
  communicator.plan_persistent(valid->key(plan.operation), plan);
  return passing(plan.lasting_reason);
}

// The MPI makes its own request in any case, and judges the arguments first.
template <typename Blocks, typename PassThrough>
int prepare_exchange(Operation operation, const Arguments<Blocks>& call, MPI_Request* request,
                     const PassThrough& pass_through) {
  Process* process = Process::running();
  if (process == nullptr || request == nullptr) return pass_through();
  // MPICH 5 gives MPI_SUCCESS for a call that it has refused, once a handler of the user's has run.
  *request = mpi().request_null;
  const int result = pass_through();
  if (result != MPI_SUCCESS || *request == mpi().request_null) return result;

  OwnRequests::Persistent plan{operation, &process->stats()};
  HandlesInUse::Hold hold;
  const Outcome outcome = try_to_serve(*process, operation, call, hold, [&](Communicator& communicator) {
    return plan_exchange(call, communicator, plan);
  });
  plan.lasting_reason = outcome.choice.reason_to_pass;
  return invoke_errhandler(
      if_successful(outcome.error, [&] { process->requests().add(*request, std::move(plan)); }), call.comm);
}

template <Operation CollectiveArgs>
struct Alltoall {
  template <typename Next, typename... List>
  static int run(Next next, List... list) {
    const auto call = arguments(list...);
    const auto pass_through = [&] { return next(list...); };
    const auto last = std::get<sizeof...(List) - 1>(std::tie(list...));
    if constexpr (form_of(CollectiveArgs) == Form::persistent) {
      return prepare_exchange(CollectiveArgs, call, last, pass_through);
    } else {
      const auto attempt = [&](Communicator& communicator) {
        if constexpr (form_of(CollectiveArgs) == Form::blocking) {
          return exchange_now(CollectiveArgs, call, communicator);
        } else {
          return start_exchange(CollectiveArgs, call, communicator, last,
                                [&](const LastingTypes& lasting) { return next(lasting(list)...); });
        }
      };
      return serve(CollectiveArgs, call, attempt, pass_through);
    }
  }

 private:
  template <std::integral Count>
  static Arguments<EqualBlocks> arguments(const void* send, Count send_count, MPI_Datatype send_type,
                                          void* receive, Count receive_count, MPI_Datatype receive_type,
                                          MPI_Comm comm, auto... /*rest*/) {
    return {{send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm};
  }

  template <typename Count, typename Place>
  static Arguments<ListedBlocks<Count, Place>> arguments(const void* send, const Count* send_counts,
                                                         const Place* send_places, MPI_Datatype send_type,
                                                         void* receive, const Count* receive_counts,
                                                         const Place* receive_places,
                                                         MPI_Datatype receive_type, MPI_Comm comm,
                                                         auto... /*rest*/) {
    return {{send, {send_counts, send_places}, send_type},
            {receive, {receive_counts, receive_places}, receive_type},
            comm};
  }

  template <typename Count, typename Place>
  static Arguments<TypedBlocks<Count, Place>> arguments(
      const void* send, const Count* send_counts, const Place* send_places, const MPI_Datatype* send_types,
      void* receive, const Count* receive_counts, const Place* receive_places,
      const MPI_Datatype* receive_types, MPI_Comm comm, auto... /*rest*/) {
    return {{send, {{send_counts, send_places}, send_types}},
            {receive, {{receive_counts, receive_places}, receive_types}},
            comm};
  }
};

}  // namespace carpool::runtime
