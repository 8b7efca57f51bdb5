// MPI_Barrier, MPI_Allgather(v), MPI_Bcast and MPI_Allreduce.
#pragma once

#include "runtime/mpi/collectives/arguments.h"
#include "runtime/mpi/collectives/serve.h"

namespace carpool::runtime {

// After a choice of Carpool's path, with the call's sides listed. The ranks may yet hand it back together.
Outcome hold_meeting(Operation operation, Agenda agenda, const Choice& choice, Communicator& communicator);

Outcome hold_barrier(Communicator& communicator);
Outcome hold_broadcast(Arguments<EqualBlocks> call, int root, Communicator& communicator);
Outcome hold_reduction(const Arguments<EqualBlocks>& call, MPI_Op operation, Communicator& communicator);

// Whether the send buffer is the rank's own block, in the way that MPICH looks for.
template <typename Blocks>
bool is_own_block(const Arguments<EqualBlocks, Blocks>& call, const CheckedSide& checked, int rank) {
  const auto& [send, receive, comm] = call;
  const std::int64_t count = receive.blocks.count(rank);
  const std::uintptr_t place =
      reinterpret_cast<std::uintptr_t>(receive.start) +
      static_cast<std::uintptr_t>(receive.blocks.displacement(rank)) * checked.type->size();
  return reinterpret_cast<std::uintptr_t>(send.start) == place && send.type == receive.type && count != 0 &&
         (Blocks::kAreEqual ? send.blocks.elements == count : send.blocks.elements != 0);
}

template <typename Blocks>
Outcome hold_gather(Operation operation, const Arguments<EqualBlocks, Blocks>& call,
                    Communicator& communicator) {
  const BlockCounts peers{1, communicator.size()};
  const std::optional<CheckedArguments> checked = check_sides(call, peers, communicator);
  if (!checked ||
      (is_own_block(call, checked->receive, communicator.rank()) && has_mpichs_alias_check(communicator)))
    return passing(Reason::invalid_argument);
  if (checked->receive.largest_block == 0) return passing(Reason::empty);
  const Choice choice = communicator.choose_blocking(
      {.operation = operation, .own_largest_block = checked->receive.largest_block});
  if (choice.reason_to_pass != Reason::none) return {choice};
  list_sides(communicator.team()->sides(), call, *checked, peers, communicator);
  return hold_meeting(operation, {Agenda::gather}, choice, communicator);
}

struct Barrier {
  MPI_Comm comm;

  static void list_types(int /*peers*/, std::vector<MPI_Datatype>& /*types*/) {}
  static int run(int (*next)(MPI_Comm), MPI_Comm comm) {
    return serve(Operation::barrier, Barrier{comm}, hold_barrier, [&] { return next(comm); });
  }
};

struct Allgather {
  template <typename Next, typename Count>
  static int run(Next next, const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                 Count receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
    const Arguments<EqualBlocks> call{
        {send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm};
    return serve(
        Operation::allgather, call,
        [&](Communicator& communicator) { return hold_gather(Operation::allgather, call, communicator); },
        [&] { return next(send, send_count, send_type, receive, receive_count, receive_type, comm); });
  }
};

struct Allgatherv {
  template <typename Next, typename Count, typename Place>
  static int run(Next next, const void* send, Count send_count, MPI_Datatype send_type, void* receive,
                 const Count* counts, const Place* places, MPI_Datatype receive_type, MPI_Comm comm) {
    const Arguments<EqualBlocks, ListedBlocks<Count, Place>> call{
        {send, {send_count}, send_type}, {receive, {counts, places}, receive_type}, comm};
    return serve(
        Operation::allgatherv, call,
        [&](Communicator& communicator) { return hold_gather(Operation::allgatherv, call, communicator); },
        [&] { return next(send, send_count, send_type, receive, counts, places, receive_type, comm); });
  }
};

struct Bcast {
  template <typename Next, typename Count>
  static int run(Next next, void* buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm) {
    const Arguments<EqualBlocks> call{{MPI_IN_PLACE, {}}, {buffer, {count}, type}, comm};
    return serve(
        Operation::bcast, call,
        [&](Communicator& communicator) { return hold_broadcast(call, root, communicator); },
        [&] { return next(buffer, count, type, root, comm); });
  }
};

struct Allreduce {
  template <typename Next, typename Count>
  static int run(Next next, const void* send, void* receive, Count count, MPI_Datatype type, MPI_Op operation,
                 MPI_Comm comm) {
    const Arguments<EqualBlocks> call{{send, {count}, type}, {receive, {count}, type}, comm};
    Communicator* unusual = nullptr;
    const auto attempt = [&](Communicator& communicator) {
      const Outcome outcome = hold_reduction(call, operation, communicator);
      if (outcome.choice.reason_to_pass == Reason::unusual_reduction) unusual = &communicator;
      return outcome;
    };
    const auto pass_through = [&] {
      const StateCheck state;
      const int result = next(send, receive, count, type, operation, comm);
      // Only now is it known to be valid, and so a chance to do what other calls have left.
      if (unusual == nullptr || result != MPI_SUCCESS || !state.is_intact()) return result;
      return invoke_errhandler(if_successful(result, [unusual] { unusual->catch_up(Operation::allreduce); }),
                               comm);
    };
    return serve(Operation::allreduce, call, attempt, pass_through);
  }
};

}  // namespace carpool::runtime
