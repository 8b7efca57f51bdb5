#pragma once

#include <memory>

#include "common/plan/hierarchy_plan.h"
#include "common/plan/layout.h"
#include "runtime/engine/node_group.h"
#include "runtime/engine/progress/task.h"
#include "runtime/engine/schedule.h"
#include "runtime/engine/traffic.h"

namespace carpool::runtime {

// What the ranks settled at the set-up.
struct TeamConfig {
  std::unique_ptr<Layout> layout;
  std::unique_ptr<NodeGroup> group;
  Schedule schedule;
  HierarchyPlan hierarchy;
  bool single_copy = false;    // On this node.
  Traffic standing_fallbacks;  // Those of any node, which hold for every call.

  int rank() const { return group->rank(group->local_rank()); }
  Task::WaitContext wait_context_with(Network& network) const {
    return {group->events(), network, layout->nodes() > 1};
  }
};

}  // namespace carpool::runtime
