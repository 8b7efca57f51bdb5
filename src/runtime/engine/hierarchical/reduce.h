// Hierarchical Reduce: one rank of each node collects its operands, and a binomial tree of those ends at the
// root. The root collects for its own node, so every join of its operand is its own.
// Cost: a node sends one message a round, and only the collectors wait.
// Ranks agree because all follow one tree. If their sizes differ, a collector finds out by the signature.
#pragma once

#include "runtime/engine/hierarchical/reduction.h"

namespace carpool::runtime {

inline Steps reduce(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const ReductionPlan& plan = call.reduction_plan != nullptr ? *call.reduction_plan : team.own_order_to_root;
  const std::size_t bytes = call.send.largest_block();
  begin_reduction(team, call, plan);
  do {
    co_await node.post(call.send, 0, node.all());
    if (team.rank != collector_of(team.layout, team.own_node(), call.root)) continue;
    co_await node.fan_in(node.all());
    merge_slots(team, call, plan, team.leaders.partials(call, plan.of_node.outputs(), node.piece_of(bytes)));
    const std::span<const std::byte> result = co_await team.leaders.reduce(call);
    if (team.rank == call.root) call.deliver(0, node.offset(), result);
  } while (node.end_round(bytes));
}

inline constexpr Algorithm kReduce{.steps = reduce,
                                   .largest_block = kLargestReduction,
                                   .largest_block_under_auto = largest_in_one_round,
                                   .largest_likely_win = 0};

}  // namespace carpool::runtime
