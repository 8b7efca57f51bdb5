// Hierarchical Allreduce: reduce within the node, recursive doubling among the leaders, fan-out. On one node
// every rank reduces a small vector for itself. In a Reduce_scatter each rank keeps a part of the result.
// Cost: each rank waits once a round, and a node sends log2(nodes) messages a round.
// Ranks agree because the signature is the size, and all follow one tree.
#pragma once

#include "runtime/engine/hierarchical/reduction.h"

namespace carpool::runtime {

// Up to so many bytes in all slots, reducing them costs a rank less than a wait for the leader.
constexpr std::size_t kMostReducedByAll = 4 * kKiB;

// A head posts its group's partial results in place of its own operand.
inline auto post_for_group(Hierarchy& team, CollectiveArgs& call, const ReductionPlan& plan,
                           NodeLevel::Members heads) {
  const std::size_t piece = team.node.piece_of(call.send.largest_block());
  return team.node.post(plan.of_group.outputs() * piece, heads, [&, piece](std::span<std::byte> partials) {
    const std::span<std::byte> own = team.private_buffer(piece);
    read_operand(team.node, call, own);
    const auto input = [&](std::size_t member) {
      return member == 0 ? own.data()
                         : team.node.slot(team.node.local_rank() + static_cast<int>(member)).data();
    };
    plan.of_group.run(*call.combiner, input, partials, team.temporaries);
  });
}

inline void deliver_own_part(CollectiveArgs& call, std::size_t offset, std::span<const std::byte> result) {
  const std::size_t first = std::max(offset, call.result_offset);
  const std::size_t end = std::min(offset + result.size(), call.result_offset + call.receive.bytes(0));
  if (first < end)
    call.receive.write(0, first - call.result_offset, result.subspan(first - offset, end - first));
}

inline Steps allreduce(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const ReductionPlan& plan = call.reduction_plan != nullptr ? *call.reduction_plan : team.own_order;
  const std::size_t bytes = call.send.largest_block();
  begin_reduction(team, call, plan);
  const bool has_result_buffer = team.plan.result_area > 0;
  const bool is_left_to_leader =
      team.spans_nodes() || plan.has_groups ||
      (has_result_buffer && node.piece_of(bytes) * node.size() > kMostReducedByAll);
  const int head = node.local_rank() / ReductionPlan::kGroupSize * ReductionPlan::kGroupSize;
  const NodeLevel::Members group{head + 1, std::min(head + ReductionPlan::kGroupSize, node.size())};
  const NodeLevel::Members posters{0, node.size(), plan.has_groups ? ReductionPlan::kGroupSize : 1};
  const NodeLevel::Members peers = plan.has_groups ? group : posters;
  const auto read_piece = [&](std::span<std::byte> piece) { read_operand(node, call, piece); };
  do {
    if (plan.has_groups && node.local_rank() == head) {
      co_await node.fan_in(group);
      co_await post_for_group(team, call, plan, posters);
    } else {
      co_await node.post(node.piece_of(bytes), peers, read_piece);
    }
    if (!is_left_to_leader || node.is_leader()) co_await node.fan_in(posters);
    std::span<std::byte> own;
    if (!is_left_to_leader) {
      // A rank with a larger count waits for the leader.
      if (node.is_refused() && node.is_leader() && has_result_buffer) node.publish(0);
      own = team.private_buffer(node.piece_of(bytes));
      merge_slots(team, call, plan, own);
    } else if (node.is_leader()) {
      merge_slots(team, call, plan,
                  team.leaders.partials(call, plan.of_node.outputs(), node.piece_of(bytes)));
      own = co_await team.leaders.allreduce(call);
      co_await node.publish_copy(own);
    }
    std::span<const std::byte> result = own;
    if (is_left_to_leader && !node.is_leader()) result = co_await node.fan_out();
    deliver_own_part(call, node.offset(), result);
  } while (node.end_round(bytes));
}

inline constexpr Algorithm kAllreduce{.steps = allreduce,
                                      .hand_back = HandBack::any_rank,
                                      .largest_block = kLargestReduction,
                                      .largest_block_under_auto = largest_reduction_under_auto};

}  // namespace carpool::runtime
