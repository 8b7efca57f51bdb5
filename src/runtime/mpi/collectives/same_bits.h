// What a reduction needs in order to give the MPI's bits: nothing, a screen of its operands, or the MPI's
// order.
#pragma once

#include "runtime/engine/hierarchical/allreduce.h"
#include "runtime/mpi/collectives/arguments.h"
#include "runtime/mpi/host/reductions.h"

namespace carpool::runtime {

struct ValidReduction : Validation {
  ReductionKind kind{};
  std::size_t result_offset = 0;
  Screen screen{};
  bool needs_order = false;
  OrderRequest request{};  // The decoder fills in the root, the counts and whether it is in place.

  // Once the key is complete. Gives a reason that holds on all ranks, if the bits cannot be had.
  [[gnu::always_inline]] Reason plan_for_same_bits(MPI_Op operation, const Communicator& communicator) {
    if (key.block > key.algorithm->largest_block) return Reason::large_blocks;
    const std::size_t element = send.type->size();
    if (kind.arithmetic == ReductionKind::exact || (communicator.size() == 1 && element <= kInlineBytes))
      return Reason::none;
    const bool is_users = kind.arithmetic == ReductionKind::users;
    // Under --verify the program gets the MPI's bits, and ours are allowed to differ.
    if (const Settings& settings = communicator.process().settings();
        settings.reorder_sums && !settings.verify && !is_users && key.algorithm == &kAllreduce) {
      key.is_tuned = false;  // The autotuner would make the bits vary from run to run.
      return Reason::none;
    }
    if (!is_users && kind.screen_for(element).width == 0) return Reason::floating_point;
    if (!is_users && key.may_hand_back()) screen = kind.screen_for(element);
    const bool commutes_if_screened = screen.width != 0 && kind.arithmetic != ReductionKind::complex_product;
    if (commutes_if_screened && (kind.arithmetic == ReductionKind::extreme || communicator.size() == 2))
      return Reason::none;
    request.must_stay_whole = is_users;
    request.reason_if_unknown = is_users ? Reason::unusual_reduction : Reason::floating_point;
    if (!communicator.has_known_orders()) return request.reason_if_unknown;
    needs_order = true;
    request.key.operation = key.operation;
    request.key.commutes = !is_users || query<int>(mpi().Op_commutative, operation) != 0;
    request.key.needs_operand_order = !commutes_if_screened;
    request.key.elements = key.block / element;
    request.key.element_bytes = element;
    return Reason::none;
  }

  OrderRequest* order() { return needs_order ? &request : nullptr; }

  [[gnu::always_inline]] void describe_more(MpiCall& call, const auto& arguments,
                                            Communicator& communicator) const {
    call.combiner.use(arguments.operation, arguments.receive.type, *send.type, communicator.private_comm());
    call.args.reduction_plan = request.plan;
    // A Reduce_scatter goes block by block, which puts other elements in the scalar tails of the MPI's loops.
    call.args.screen = request.has_operand_order && key.operation == Operation::allreduce ? Screen{} : screen;
    const bool must_round_alike = key.may_hand_back() && (needs_order || screen.width != 0);
    call.args.floating_point_modes = must_round_alike ? floating_point_modes() : 0;
    call.args.overwrites_operand = arguments.send.start == arguments.receive.start;
    call.args.result_offset = result_offset;
  }
};

}  // namespace carpool::runtime
