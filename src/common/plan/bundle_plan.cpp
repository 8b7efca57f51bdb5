#include "common/plan/bundle_plan.h"

#include <algorithm>
#include <numeric>

namespace carpool {
namespace {

// Blocks of this size are bundled even in the smallest region.
constexpr std::size_t kAlwaysBundledBytes = 256;

// On shared cores every further leader is one more rank that polls.
constexpr int kRanksPerLeaderOnSharedCores = 16;

std::size_t fragment_holding(int records, int node_size, std::size_t block_bytes) {
  const std::size_t record =
      record_bytes(node_size, static_cast<std::size_t>(node_size) * block_bytes, false);
  return round_up(sizeof(FragmentHeader) + static_cast<std::size_t>(records) * record, kCacheLine);
}

std::size_t affordable_fragment(const Layout& layout, int node, std::span<const std::size_t> region_room,
                                Staging staging) {
  std::vector<std::size_t> hosted(layout.node_size(node));
  std::size_t affordable = SIZE_MAX;
  for (const int local_rank : fragment_hosts(layout, node, region_room)) {
    const std::size_t share = staging.fragment_share(region_room[layout.members(node)[local_rank]]);
    affordable = std::min(affordable, share / ++hosted[local_rank]);
  }
  return round_down(affordable, kCacheLine);
}

}  // namespace

BundlePlan plan_bundles(const Layout& layout, std::span<const std::size_t> region_room, Staging staging,
                        std::size_t wanted_block_limit) {
  const int node_size = layout.largest_node_size();
  if (layout.nodes() == 1) return {};
  if (node_size == 1) wanted_block_limit = 0;

  std::size_t fragment =
      fragment_holding(node_size, node_size, std::max(wanted_block_limit, kAnnouncementBytes));
  for (int node = 0; node < layout.nodes(); ++node) {
    fragment = std::min(fragment, affordable_fragment(layout, node, region_room, staging));
  }
  const std::size_t least_limit = std::min(wanted_block_limit, kAlwaysBundledBytes);
  fragment = std::max(fragment, fragment_holding(1, node_size, std::max(least_limit, kAnnouncementBytes)));

  const std::size_t payload = fragment - sizeof(FragmentHeader) - record_bytes(node_size, 0, false);
  const std::size_t fitting_limit = std::max(payload / static_cast<std::size_t>(node_size), least_limit);
  return {fragment, std::min(wanted_block_limit, fitting_limit)};
}

int channels_of(const Layout& layout, int node) {
  return std::min(layout.nodes() - 1, std::max(kFewestChannels, layout.node_size(node)));
}

int leaders_of(const Layout& layout, int node, bool shares_cores) {
  const int ranks = layout.node_size(node);
  return shares_cores ? std::max(1, ranks / kRanksPerLeaderOnSharedCores) : ranks;
}

std::vector<int> fragment_hosts(const Layout& layout, int node, std::span<const std::size_t> region_room) {
  const std::span<const int> members = layout.members(node);
  std::vector<int> roomiest_first(members.size());
  std::iota(roomiest_first.begin(), roomiest_first.end(), 0);
  std::ranges::stable_sort(roomiest_first, std::greater{},
                           [&](int one) { return region_room[members[one]]; });

  std::vector<int> hosts(2 * static_cast<std::size_t>(channels_of(layout, node)));
  for (std::size_t index = 0; index < hosts.size(); ++index)
    hosts[index] = roomiest_first[index % members.size()];
  return hosts;
}

int peer_of_step(int step, int node, int nodes) {
  const int self_step = step_of_pair(node, node, nodes);
  return partner_in_step(step < self_step ? step : step + 1, node, nodes);
}

int step_between(int from, int to, int nodes) {
  const int step = step_of_pair(from, to, nodes);
  return step < step_of_pair(from, from, nodes) ? step : step - 1;
}

}  // namespace carpool
