#pragma once

#include <span>
#include <vector>

#include "common/plan/bundle_plan.h"
#include "runtime/engine/channel.h"

namespace carpool::runtime {

// The order of a node's steps, which is the same in every call.
struct Schedule {
  struct Step {
    std::span<const int> ranks;  // Those of the peer node.
    ByLeaderCount peer_leaders;
  };

  using Steps = std::span<const Step>;  // Step s uses channel s % channels.

  BundlePlan plan;
  std::size_t slot_limit = 0;  // Zero: nothing is forwarded.
  std::vector<Channel> channels{};
  std::vector<Step> steps{};
  std::vector<Step> row_steps{};  // Within the grid row, for a forwarded call.
};

}  // namespace carpool::runtime
