#include "common/plan/hierarchy_plan.h"

#include <algorithm>
#include <bit>

namespace carpool {
namespace {

// Areas halve with every third communicator, so that thousands still get a lease.
constexpr std::size_t kMeetingsForEachHalving = 3;
constexpr std::size_t kLeastBoardBytesForEachRank = 16;

}  // namespace

MeetingPlan plan_meetings(const Layout& layout, Staging staging, std::size_t least_room,
                          std::size_t earlier_meetings) {
  const std::size_t halvings = std::min<std::size_t>(earlier_meetings / kMeetingsForEachHalving, 32);
  MeetingPlan plan;
  plan.usual_note_area = round_down(staging.note_share(staging.leases()) >> halvings, kCacheLine);
  plan.note_area = std::min(plan.usual_note_area, round_down(staging.note_share(least_room), kCacheLine));
  plan.board_area = plan.note_area;
  if (layout.nodes() == 1) return plan;

  const auto ranks = static_cast<std::size_t>(layout.ranks());
  const std::size_t wanted = ranks * std::max(plan.note_area, kEnclosedBytes);
  const std::size_t affordable = std::min(wanted, staging.board_share(least_room));
  // Among very many ranks a gather takes more rounds, rather than leave the communicator without a lease.
  const std::size_t least =
      std::clamp(staging.leases() / 8 / ranks, std::size_t{1}, kLeastBoardBytesForEachRank);
  plan.board_area = round_up(std::max(affordable, ranks * least), kCacheLine);
  return plan;
}

std::size_t MeetingPlan::gather_piece(const Layout& layout) const {
  if (layout.nodes() == 1) return note_bytes();
  return std::min(note_bytes(), board_area / static_cast<std::size_t>(layout.ranks()));
}

std::size_t MeetingPlan::gather_piece(const Layout& layout, std::size_t largest_block,
                                      std::size_t total) const {
  const bool takes_one_round = largest_block <= note_bytes() && total <= board_area;
  return std::max(gather_piece(layout), takes_one_round ? largest_block : 0);
}

std::vector<RelayStep> relay_steps(int node, int nodes) {
  const int doublers = static_cast<int>(std::bit_floor(static_cast<unsigned>(nodes)));
  const int pairs = nodes - doublers;
  const bool is_paired = node < 2 * pairs;
  if (is_paired && node % 2 == 0) return {{node + 1, {node, node + 1}, {}}, {node + 1, {}, {0, nodes}}};

  // A doubler speaks for one node, or for a pair and is then its second.
  const auto first_node_of = [pairs](int doubler) { return doubler + std::min(doubler, pairs); };
  const auto group_of = [&](int doubler, int size) {
    const int first = doubler / size * size;
    return NodeRange{first_node_of(first), first_node_of(first + size)};
  };
  const int own = is_paired ? node / 2 : node - pairs;
  std::vector<RelayStep> steps;
  if (is_paired) steps.push_back({node - 1, {}, {node - 1, node}});
  for (int size = 1; size < doublers; size *= 2) {
    const int partner = own ^ size;
    steps.push_back({first_node_of(partner + 1) - 1, group_of(own, size), group_of(partner, size)});
  }
  if (is_paired) steps.push_back({node - 1, {0, nodes}, {}});
  return steps;
}

}  // namespace carpool
