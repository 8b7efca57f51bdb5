// Hierarchical Barrier: fan-in within the node, recursive doubling among the leaders, fan-out.
// Cost: each rank waits once, and a node sends log2(nodes) messages.
#pragma once

#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

inline Steps barrier(Hierarchy& team, CollectiveArgs& call) {
  NodeLevel& node = team.node;
  node.begin(call, 0, 0);
  co_await node.post(call.send, 0, node.all());
  if (!team.spans_nodes() || node.is_leader()) co_await node.fan_in(node.all());
  if (team.spans_nodes()) {
    if (node.is_leader()) {
      team.leaders.partials(call, 0, 0);
      co_await team.leaders.allreduce(call);
      node.publish(0);
    }
    co_await node.fan_out();
  }
  node.end_round(0);
}

inline constexpr Algorithm kBarrier{.steps = barrier, .has_buffers = false, .hand_back = HandBack::any_rank};

}  // namespace carpool::runtime
