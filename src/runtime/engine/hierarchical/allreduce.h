// Hierarchical Allreduce: reduce within the node, recursive doubling among the leaders, fan-out. On one node
// every rank reduces a small vector for itself.
// Cost: each rank waits once a round, and a node sends log2(nodes) messages a round.
// Ranks agree because the signature is the size, and local ranks and nodes are taken in one fixed order.
#pragma once

#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

// Up to so many bytes in all slots, reducing them costs a rank less than a wait for the leader.
constexpr std::size_t kMostReducedByAll = 4 * kKiB;

inline Steps allreduce(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const std::size_t bytes = call.receive.largest_block();
  node.begin(call, bytes, round_down(team.plan.slot_bytes(), Combiner::kLargestElement));
  const bool has_result_buffer = team.plan.result_area > 0;
  const bool is_left_to_leader =
      team.spans_nodes() || (has_result_buffer && node.piece_of(bytes) * node.size() > kMostReducedByAll);
  do {
    co_await node.post(call.send, 0);
    if (!is_left_to_leader || node.is_leader()) co_await node.fan_in();
    std::span<const std::byte> result;
    if (is_left_to_leader) {
      if (node.is_leader()) {
        const std::span<std::byte> partial = node.result_buffer(node.piece_of(bytes));
        node.reduce_slots(partial);
        co_await team.leaders.allreduce(call, partial);
        node.publish(partial.size());
      }
      result = co_await node.fan_out();
    } else {
      // A rank with a larger count waits for the leader.
      if (node.is_refused() && node.is_leader() && has_result_buffer) node.publish(0);
      const std::span<std::byte> own = node.private_buffer(node.piece_of(bytes));
      node.reduce_slots(own);
      result = own;
    }
    call.deliver(0, node.offset(), result);
  } while (node.end_round(bytes));
}

inline std::size_t largest_allreduce_under_auto(const TeamConfig& team, bool is_tuned) {
  if (is_tuned) return kMostRoundsToTry * team.hierarchy.slot_bytes();
  // No autotuner corrects these two, and they must be the same in every run, or a sum's bits would vary.
  constexpr std::size_t kLargest = 64 * kKiB;
  constexpr std::size_t kMostRounds = 4;
  return std::min(kLargest, kMostRounds * std::max(team.hierarchy.usual_slot_area, kInlineBytes));
}

inline constexpr Algorithm kAllreduce{.steps = allreduce,
                                      .largest_block = kLargestHierarchicalBlock,
                                      .largest_block_under_auto = largest_allreduce_under_auto};

}  // namespace carpool::runtime
