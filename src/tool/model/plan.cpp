#include "tool/model/plan.h"

#include <algorithm>

#include "common/error.h"
#include "common/format.h"
#include "common/plan/work_cost.h"

namespace carpool::tool {
namespace {

// What Carpool's bundles cost beyond ideal ones: a channel takes one fragment at a time, and a rank looks at
// every block and every step.
double seconds_of_our_own(const NodeCounts& counts, const ModelledCall& call, const Machine& machine) {
  const double serial_messages =
      std::max(static_cast<double>(counts.serial_messages), 1.0) - (counts.is_forwarded ? 0 : 1);
  const double transit =
      counts.is_forwarded ? (kForwardedHandling - 1) * handling_seconds(call.block_bytes) : 0;
  return serial_messages * machine.latency_seconds + static_cast<double>(counts.steps) * kStepControlSeconds +
         call.ranks() * (handling_seconds(0) + transit);
}

}  // namespace

Plan make_plan(const PlanRequest& request, const Settings& settings) {
  const auto& [operation, nodes, ppn, block_bytes, machine] = request;
  if (!TrafficModel::covers(operation)) throw Error(formatted("there is no model of {}", name_of(operation)));
  if (ppn > TrafficModel::kMostRanksOfNode || nodes * ppn > TrafficModel::kMostRanks)
    throw Error(formatted("a plan has at most {} ranks, and {} a node", TrafficModel::kMostRanks,
                          TrafficModel::kMostRanksOfNode));
  const ModelledCall call{*flow_of(name_of(operation)), static_cast<double>(nodes), static_cast<double>(ppn),
                          operation == Operation::barrier ? 0 : static_cast<double>(block_bytes)};
  const Load direct = direct_load(call);
  Plan plan{request};
  if (nodes > 1) plan.direct = {static_cast<std::uint64_t>(direct.messages), direct.bytes};
  plan.staging_limit = ppn * settings.staging_bytes;
  plan.passes_through = (operation == Operation::bcast && block_bytes > kLargestBroadcast) ||
                        (operation == Operation::allreduce && block_bytes > kLargestReduction);
  plan.carpool = plan.passes_through ? plan.direct
                                     : TrafficModel(static_cast<int>(nodes), static_cast<int>(ppn), settings)
                                           .count(operation, block_bytes);
  if (!machine) return plan;

  plan.estimate = estimate(call, *machine);
  plan.direct_seconds = plan.carpool_seconds = seconds_for(direct, call, *machine);
  if (plan.carpool.is_bundled ||
      (nodes == 1 && !plan.passes_through && block_bytes <= settings.arena_limit)) {
    const Load load = bundled_load(call, static_cast<double>(plan.carpool.messages), plan.carpool.bytes);
    plan.carpool_seconds = seconds_for(load, call, *machine);
    if (is_all_to_all(operation)) plan.carpool_seconds += seconds_of_our_own(plan.carpool, call, *machine);
  }
  return plan;
}

}  // namespace carpool::tool
