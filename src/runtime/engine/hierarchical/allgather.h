// Hierarchical Allgather and Allgatherv: fan-in within the node, recursive doubling among the leaders,
// fan-out. On one node all ranks read each other's slots.
// Cost: each rank waits once a round, and a byte enters each node once.
// Ranks agree because the signature is a digest of all blocks' sizes.
#pragma once

#include "common/hash.h"
#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

inline void begin_allgather(Hierarchy& team, CollectiveArgs& call) {
  std::uint64_t digest = 1;
  std::size_t total = 0;
  for (int rank = 0; !call.declines && rank < team.layout.ranks(); ++rank) {
    digest = hash_word(digest, call.receive.bytes(rank));
    total += call.receive.bytes(rank);
  }
  team.node.begin(call, digest >> 33U,
                  team.plan.gather_piece(team.layout, call.receive.largest_block(), total));
  if (!call.declines && !call.in_place) call.copy_own_block(0, team.rank);
}

// The result buffer holds the ranks' pieces node by node. This fills in those of the leader's own node.
inline std::span<std::byte> gather_slots(Hierarchy& team, const CollectiveArgs& call) {
  if (team.node.is_refused()) return {};
  const std::span<std::size_t> starts = team.leaders.node_starts();
  for (int node = 0; node < team.layout.nodes(); ++node) {
    std::size_t end = starts[node];
    for (const int rank : team.layout.members(node)) end += team.node.piece_of(call.receive.bytes(rank));
    starts[node + 1] = end;
  }
  const std::span<std::byte> result = team.node.result_buffer(starts.back());
  std::byte* next = result.data() + starts[team.own_node()];
  for (int member = 0; const int rank : team.layout.members(team.own_node())) {
    const std::span<const std::byte> slot = team.node.slot(member++);
    const std::size_t bytes = team.node.piece_of(call.receive.bytes(rank));
    std::ranges::copy(slot.first(std::min(bytes, slot.size())), next);
    next += bytes;
  }
  return result;
}

inline void deliver_gathered(const Hierarchy& team, CollectiveArgs& call, std::span<const std::byte> result) {
  if (team.node.is_refused()) return;
  for (const int rank : team.layout.members(0, team.layout.nodes())) {
    const std::size_t bytes = std::min(team.node.piece_of(call.receive.bytes(rank)), result.size());
    if (rank != team.rank) call.deliver(rank, team.node.offset(), result.first(bytes));
    result = result.subspan(bytes);
  }
}

inline Steps allgather(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  begin_allgather(team, call);
  do {
    co_await node.post(call.receive, team.rank, node.all());
    if (!team.spans_nodes() || node.is_leader()) co_await node.fan_in(node.all());
    if (team.spans_nodes()) {
      if (node.is_leader()) {
        const std::span<std::byte> partial = gather_slots(team, call);
        co_await team.leaders.allgather(call, partial);
        node.publish(partial.size());
      }
      const std::span<const std::byte> result = co_await node.fan_out();
      deliver_gathered(team, call, result);
    } else if (!node.is_refused()) {
      for (int rank = 0; rank < node.size(); ++rank) {
        if (rank != team.rank) call.deliver(rank, node.offset(), node.slot(rank));
      }
    }
  } while (node.end_round(call.receive.largest_block()));
}

inline std::size_t largest_allgather_under_auto(const TeamConfig& team, bool /*is_tuned*/) {
  return kMostRoundsToTry * team.hierarchy.gather_piece(*team.layout);
}

inline constexpr Algorithm kAllgather{.steps = allgather,
                                      .hand_back = HandBack::any_rank,
                                      .largest_block_under_auto = largest_allgather_under_auto};

}  // namespace carpool::runtime
