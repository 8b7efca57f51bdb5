#pragma once

#include <span>
#include <vector>

#include "common/plan/bundle_plan.h"
#include "runtime/engine/channel.h"

namespace carpool::runtime {

// A node's trips, the same in every call.
struct Schedule {
  struct Trip {
    std::span<const int> ranks;  // Of the node at the other end.
    ByLeaderCount far_leaders;   // The rank that carries there.
  };

  using Trips = std::span<const Trip>;  // Trip t takes channel t % channels.

  BundlePlan plan;
  std::size_t slot_limit = 0;  // Zero: nothing is forwarded.
  std::vector<Channel> channels{};
  std::vector<Trip> trips{};
  std::vector<Trip> district_trips{};  // Those of a forwarded call.
};

}  // namespace carpool::runtime
