// What a hierarchical collective is composed of: steps within the node, and steps among the nodes' leaders.
#pragma once

#include "runtime/engine/hierarchical/leader_level.h"
#include "runtime/engine/hierarchical/node_level.h"

namespace carpool::runtime {

class Hierarchy final : public StepTask {
 public:
  Hierarchy(const TeamConfig& config, Network& network)
      : StepTask(config.wait_context_with(network)),
        layout(*config.layout),
        plan(config.hierarchy),
        rank(config.rank()),
        node(*config.group, plan),
        leaders(layout, layout.node_of(rank), network, std::max(plan.result_area, plan.slot_bytes())) {}

  void start(CollectiveArgs& call) { call.algorithm->steps(*this, call); }

  bool spans_nodes() const { return wait_context().spans_nodes; }

  const Layout& layout;
  const HierarchyPlan plan;
  const int rank;
  NodeLevel node;
  LeaderLevel leaders;
};

// A call of more rounds is not even tried under `auto`.
constexpr std::size_t kMostRoundsToTry = 64;

}  // namespace carpool::runtime
