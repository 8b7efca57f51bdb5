#include "runtime/mpi/collectives/hierarchical.h"

#include "runtime/mpi/host/reductions.h"

namespace carpool::runtime {
namespace {

// Longer than a reader that merely shares a core is kept from it.
constexpr std::chrono::milliseconds kPatienceOfRoot{100};

// It still waits for all ranks, and so may be the only chance to do what other calls have left.
Outcome passing_valid_reduction(Reason reason, Communicator& communicator) {
  communicator.catch_up(Operation::allreduce);
  return passing(reason);
}

}  // namespace

Outcome hold_meeting(Operation operation, Agenda agenda, const Choice& choice, Communicator& communicator) {
  MpiTeam& team = *communicator.team();
  const Sides& sides = team.sides();
  Reason own_reason = Reason::none;
  if (agenda.kind != Agenda::barrier) {
    const bool is_broadcast = agenda.kind == Agenda::broadcast;
    if (sides.receive.is_opaque() || (!sides.in_place && sides.send.is_opaque()))
      own_reason = Reason::declined;
    if (team.leaves_to_mpi(sides)) own_reason = Reason::gpu_buffer;
    if (sides.receive.largest_block() >
        std::min(choice.config.block_limit, is_broadcast ? kLargestHierarchicalBlock : SIZE_MAX))
      own_reason = Reason::large_blocks;
    agenda.declines = own_reason != Reason::none && (!is_broadcast || agenda.root == communicator.rank());
  }
  const auto [signature, error] =
      team.run_meeting(operation, agenda, communicator.is_automatic() && own_reason == Reason::none);
  communicator.note_meeting(agenda, signature);
  if (!is_refusal(signature)) return served(choice, error, team);
  if (own_reason == Reason::none) own_reason = Reason::declined;
  return {{signature == kReadersLag ? Reason::late_readers : own_reason, {}, choice.timing}};
}

Outcome hold_barrier(Communicator& communicator) {
  const Choice choice = communicator.choose_blocking({Operation::barrier});
  if (choice.reason_to_pass != Reason::none) return {choice};
  return hold_meeting(Operation::barrier, {Agenda::barrier}, choice, communicator);
}

// An empty one takes its round too, since the root's may not be empty.
Outcome hold_broadcast(Arguments<EqualBlocks> call, int root, Communicator& communicator) {
  if (call.receive.blocks.elements == 0 &&
      !Datatypes::is_accepted(call.receive.type, communicator.private_comm()) &&
      !communicator.process().argument_checks().refuses_empty_broadcast_of(call.receive.type,
                                                                           communicator.private_comm()))
    call.receive.type = mpi().byte;
  const std::optional<CheckedArguments> checked = check_sides(call, {1, 1}, communicator);
  if (!checked || root < 0 || root >= communicator.size()) return passing(Reason::invalid_argument);
  const std::size_t bytes = checked->receive.largest_block;

  const Choice choice = communicator.choose_blocking(
      {.operation = Operation::bcast, .waits_for_all = false, .own_largest_block = bytes});
  if (choice.reason_to_pass != Reason::none) return {choice};
  list_sides(communicator.team()->sides(), call, *checked, {1, 1}, communicator);
  return hold_meeting(Operation::bcast,
                      {.kind = Agenda::broadcast, .root = root, .patience = kPatienceOfRoot}, choice,
                      communicator);
}

Outcome hold_reduction(const Arguments<EqualBlocks>& call, MPI_Op operation, Communicator& communicator) {
  if (call.receive.blocks.elements == 0) return passing(Reason::empty);
  const Exactness exactness = exactness_of(operation, call.receive.type);
  if (exactness == Exactness::unknown) return passing(Reason::unusual_reduction);
  const std::optional<CheckedArguments> checked = check_sides(call, {1, 1}, communicator);
  if (!checked) return passing(Reason::invalid_argument);
  // Open MPI lets a single element be its own result.
  if (call.send.start == call.receive.start &&
      (has_mpichs_alias_check(communicator) ||
       (call.send.blocks.elements > 1 && has_open_mpis_checks(communicator))))
    return passing(Reason::invalid_argument);
  // Under --verify the program gets the MPI's bits, and ours are allowed to differ.
  const Settings& settings = communicator.process().settings();
  if (exactness == Exactness::rounded && (!settings.reorder_sums || settings.verify))
    return passing_valid_reduction(Reason::floating_point, communicator);
  const std::size_t bytes = checked->receive.largest_block;
  if (bytes > kLargestHierarchicalBlock) return passing_valid_reduction(Reason::large_blocks, communicator);

  // A race would make the bits of a rounded result vary from run to run.
  const Choice choice =
      communicator.choose_blocking({Operation::allreduce, bytes, true, exactness == Exactness::exact});
  if (choice.reason_to_pass != Reason::none) return {choice};
  list_sides(communicator.team()->sides(), call, *checked, {1, 1}, communicator);
  const MpiCombiner combiner(operation, call.receive.type, checked->receive.type->size());
  return hold_meeting(Operation::allreduce, {Agenda::reduction, 0, &combiner}, choice, communicator);
}

}  // namespace carpool::runtime
