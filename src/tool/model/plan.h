// What one call costs its busiest node, without Carpool and with it.
#pragma once

#include <optional>
#include <string>

#include "common/settings.h"
#include "tool/model/cost.h"
#include "tool/model/traffic_model.h"

namespace carpool::tool {

struct PlanRequest {
  Operation operation{};
  std::uint64_t nodes = 0;
  std::uint64_t ppn = 0;
  std::size_t block_bytes = 0;
  std::optional<Machine> machine{};
};

struct Plan {
  PlanRequest request;
  NodeCounts direct{};
  NodeCounts carpool{};
  bool passes_through = false;
  std::size_t staging_limit = 0;  // Of a node.

  // With a machine.
  std::optional<Estimate> estimate{};
  double direct_seconds = 0;
  double carpool_seconds = 0;
};

// Throws Error for a job or an operation past the limits of TrafficModel.
Plan make_plan(const PlanRequest& request, const Settings& settings);

}  // namespace carpool::tool
