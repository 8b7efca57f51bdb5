// What a hierarchical collective is composed of: steps within the node, and steps among the nodes' leaders.
#pragma once

#include "runtime/engine/hierarchical/leader_level.h"
#include "runtime/engine/hierarchical/node_level.h"
#include "runtime/engine/hierarchical/point_to_point.h"

namespace carpool::runtime {

class Hierarchy final : public StepTask {
 public:
  Hierarchy(const TeamConfig& config, Network& network)
      : StepTask(config.wait_context_with(network)),
        layout(*config.layout),
        plan(config.hierarchy),
        rank(config.rank()),
        node(*config.group, plan),
        leaders(layout, layout.node_of(rank), network, plan.largest_message()),
        messages(network, plan.largest_message()),
        own_order(config, false),
        own_order_to_root(config, true) {}

  void start(CollectiveArgs& call) { call.algorithm->steps(*this, call); }

  bool spans_nodes() const { return wait_context().spans_nodes; }
  int own_node() const { return layout.node_of(rank); }

  // Empty after a refusal.
  std::span<std::byte> private_buffer(std::size_t bytes) {
    if (buffer.size() < bytes) buffer.resize(bytes);
    return {buffer.data(), node.is_refused() ? 0 : bytes};
  }

  const Layout& layout;
  const HierarchyPlan plan;
  const int rank;
  NodeLevel node;
  LeaderLevel leaders;
  PointToPoint messages;
  const ReductionPlan own_order;
  const ReductionPlan own_order_to_root;
  // For a coroutine, whose own variables own nothing, and whose stack may be a small one.
  std::vector<std::byte> buffer;
  std::vector<std::byte> temporaries;
};

// A call of more rounds is not even tried under `auto`.
constexpr std::size_t kMostRoundsToTry = 64;

// For a call that lets some ranks run ahead. In a second round they would wait for their readers.
inline std::size_t largest_in_one_round(const TeamConfig& team, bool /*is_tuned*/) {
  return team.hierarchy.slot_bytes();
}

}  // namespace carpool::runtime
