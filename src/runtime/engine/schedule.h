#pragma once

#include <span>
#include <vector>

#include "runtime/engine/channel.h"
#include "common/plan/bundle_plan.h"

namespace carpool::runtime {

// A node's trips, the same in every call.
struct Timetable {
  struct Trip {
    std::span<const int> ranks;  // Of the node at the other end.
    ByStaffing far_carriers;     // The rank that carries there.
  };

  using Trips = std::span<const Trip>;  // Trip t takes lane t % lanes.

  BundlePlan plan;
  std::size_t slot_limit = 0;  // Zero: nothing is forwarded.
  std::vector<Lane> lanes{};
  std::vector<Trip> trips{};
  std::vector<Trip> district_trips{};  // Those of a forwarded call.
};

}  // namespace carpool::runtime
