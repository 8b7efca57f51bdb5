// Hierarchical Bcast: the root's node reads the root's slot, or else its leader sends that down a binomial
// tree of leaders, each of which fans it out.
// Cost: a byte enters each node once, and the root waits for nobody.
// Ranks agree because all take the root's signature, which is its size.
#pragma once

#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

inline Steps bcast(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  const bool is_root = team.rank == call.root;
  const bool reads_root =
      team.spans_nodes() ? node.is_leader() && team.layout.node_of(call.root) == team.own_node() : !is_root;
  node.begin(call, call.receive.largest_block(), team.plan.slot_bytes());
  do {
    std::span<const std::byte> piece;
    if (is_root) co_await node.post_alone(call.send);
    if (reads_root) piece = co_await node.read_slot(team.layout.local_rank_of(call.root));
    if (team.spans_nodes() && node.is_leader()) {
      piece = co_await team.leaders.bcast(call, piece);
      co_await node.publish_copy(piece);
    }
    if (team.spans_nodes() && !is_root) piece = co_await node.fan_out();
    if (!is_root) call.deliver(0, node.offset(), piece);
  } while (node.end_round(call.signature));
}

inline constexpr Algorithm kBcast{.steps = bcast,
                                  .hand_back = HandBack::root,
                                  .largest_block = kLargestBroadcast,
                                  .largest_block_under_auto = largest_in_one_round};

}  // namespace carpool::runtime
