#pragma once

#include <memory>

#include "runtime/engine/progress/task.h"
#include "runtime/engine/node_group.h"
#include "runtime/engine/schedule.h"
#include "common/plan/layout.h"
#include "common/plan/hierarchy_plan.h"
#include "runtime/engine/traffic.h"

namespace carpool::runtime {

// What the ranks settled at the set-up.
struct Agreement {
  std::unique_ptr<Layout> layout;
  std::unique_ptr<Team> team;
  Timetable timetable;
  MeetingPlan meetings;
  bool single_copy = false;  // On this node.
  Traffic standing_detours;  // Those of any node, which hold for every call.

  int rank() const { return team->rank(team->own_seat()); }
  Task::Ties ties_with(Network& network) const { return {team->bell(), network, layout->nodes() > 1}; }
};

}  // namespace carpool::runtime
