#include "common/plan/hierarchy_plan.h"

#include <algorithm>
#include <bit>

namespace carpool {
namespace {

// Areas halve with every third communicator, so that thousands still get a region.
constexpr std::size_t kTeamsForEachHalving = 3;
constexpr std::size_t kLeastResultBytesForEachRank = 16;

}  // namespace

HierarchyPlan plan_hierarchy(const Layout& layout, Staging staging, std::size_t least_room,
                             std::size_t earlier_teams) {
  const std::size_t halvings = std::min<std::size_t>(earlier_teams / kTeamsForEachHalving, 32);
  HierarchyPlan plan;
  plan.usual_slot_area = round_down(staging.slot_share(staging.regions()) >> halvings, kCacheLine);
  plan.slot_area = std::min(plan.usual_slot_area, round_down(staging.slot_share(least_room), kCacheLine));
  plan.result_area = plan.slot_area;
  if (layout.nodes() == 1) return plan;

  const auto ranks = static_cast<std::size_t>(layout.ranks());
  const std::size_t wanted = ranks * std::max(plan.slot_area, kInlineBytes);
  const std::size_t affordable = std::min(wanted, staging.result_share(least_room));
  // Among very many ranks a gather takes more rounds, rather than leave the communicator without a region.
  const std::size_t least =
      std::clamp(staging.regions() / 8 / ranks, std::size_t{1}, kLeastResultBytesForEachRank);
  plan.result_area = round_up(std::max(affordable, ranks * least), kCacheLine);
  return plan;
}

std::size_t HierarchyPlan::gather_piece(const Layout& layout) const {
  if (layout.nodes() == 1) return slot_bytes();
  return std::min(slot_bytes(), result_area / static_cast<std::size_t>(layout.ranks()));
}

std::size_t HierarchyPlan::gather_piece(const Layout& layout, std::size_t largest_block,
                                        std::size_t total) const {
  const bool takes_one_round = largest_block <= slot_bytes() && total <= result_area;
  return std::max(gather_piece(layout), takes_one_round ? largest_block : 0);
}

std::vector<DoublingStep> doubling_steps(int node, int nodes) {
  const int participants = static_cast<int>(std::bit_floor(static_cast<unsigned>(nodes)));
  const int pairs = nodes - participants;
  const bool is_paired = node < 2 * pairs;
  if (is_paired && node % 2 == 0) return {{node + 1, {node, node + 1}, {}}, {node + 1, {}, {0, nodes}}};

  // A participant in the doubling is one node, or the second of a pair and then acts for both.
  const auto first_node_of = [pairs](int participant) { return participant + std::min(participant, pairs); };
  const auto group_of = [&](int participant, int size) {
    const int first = participant / size * size;
    return NodeRange{first_node_of(first), first_node_of(first + size)};
  };
  const int own = is_paired ? node / 2 : node - pairs;
  std::vector<DoublingStep> steps;
  if (is_paired) steps.push_back({node - 1, {}, {node - 1, node}});
  for (int size = 1; size < participants; size *= 2) {
    const int partner = own ^ size;
    steps.push_back({first_node_of(partner + 1) - 1, group_of(own, size), group_of(partner, size)});
  }
  if (is_paired) steps.push_back({node - 1, {0, nodes}, {}});
  return steps;
}

void list_steps_to_root(int node, int nodes, int root_node, std::vector<DoublingStep>& steps) {
  const auto run_from = [nodes](int first, int size) {
    return NodeRange{first, std::min(first + size, nodes)};
  };
  const auto holder_of = [root_node](NodeRange run) { return run.has(root_node) ? root_node : run.first; };
  steps.clear();
  for (int size = 1; size < nodes; size *= 2) {
    const int first = node / size * size;
    const int holder = holder_of(run_from(first & ~size, 2 * size));
    if (holder != node) return steps.push_back({holder, run_from(first, size), {}});
    if (const NodeRange other = run_from(first ^ size, size); other.first < nodes)
      steps.push_back({holder_of(other), {}, other});
  }
}

}  // namespace carpool
