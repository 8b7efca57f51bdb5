// Hierarchical Scan and Exscan, for nodes that hold runs of ranks. The last rank of each node sends its
// prefix to the next node's leader, and each rank joins that with the slots of the ranks below it. Cost: one
// message between two nodes a round, and a rank waits only for lower ones. Ranks agree because all join from
// rank 0 upwards.
#pragma once

#include "runtime/engine/hierarchical/reduction.h"

namespace carpool::runtime {

// Gives `prefix` joined with a slot. Two buffers take turns, so that the prefix stays valid.
inline std::span<const std::byte> join_slot(Hierarchy& team, const CollectiveArgs& call,
                                            std::span<const std::byte> prefix, int member) {
  const std::span<const std::byte> slot = team.node.slot(member);
  if (prefix.empty()) return slot;
  const std::span<std::byte> joined =
      team.private_buffer(2 * slot.size()).subspan(member % 2 * slot.size(), slot.size());
  std::ranges::copy(slot, joined.begin());
  call.combiner->combine(prefix.data(), joined);
  return joined;
}

template <bool IsInclusive>
Steps scan(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const NodeLevel::Members up_to_own{0, node.local_rank() + 1};
  const bool passes_on = up_to_own.end == node.size() && team.rank + 1 < team.layout.ranks();
  begin_reduction(team, call, team.own_order_to_root);
  do {
    co_await node.post_alone(call.send);
    std::span<const std::byte> prefix;
    if (team.own_node() > 0 && node.is_leader()) {
      prefix = co_await team.messages.receive(call, team.rank - 1);
      co_await node.publish_copy(prefix);
    }
    if (team.own_node() > 0) prefix = co_await node.fan_out();
    co_await node.fan_in(up_to_own);
    for (int member = 0; member < up_to_own.end && !node.is_refused(); ++member) {
      const bool is_own = member == node.local_rank();
      if (is_own && !IsInclusive) call.deliver(0, node.offset(), prefix);
      if (!is_own || IsInclusive || passes_on) prefix = join_slot(team, call, prefix, member);
      if (is_own && IsInclusive) call.deliver(0, node.offset(), prefix);
    }
    if (passes_on) {
      team.messages.frame().write(call.signature, prefix);
      co_await team.messages.send(call, team.rank + 1);
    }
  } while (node.end_round(call.send.largest_block()));
}

inline bool has_ranks_in_runs(const TeamConfig& team) { return team.layout->is_in_runs(); }

template <bool IsInclusive>
inline constexpr Algorithm kScan{.steps = scan<IsInclusive>,
                                 .largest_block = kLargestReduction,
                                 .largest_block_under_auto = largest_in_one_round,
                                 .largest_likely_win = 0,
                                 .suits = has_ranks_in_runs};

}  // namespace carpool::runtime
