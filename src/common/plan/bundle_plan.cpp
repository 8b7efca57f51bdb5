#include "common/plan/bundle_plan.h"

#include <algorithm>
#include <numeric>

namespace carpool {
namespace {

// The smallest lease still bundles blocks of this size.
constexpr std::size_t kAlwaysBundledBytes = 256;

// On shared cores every further carrier is one more rank that polls.
constexpr int kSeatsForEachSharedCarrier = 16;

std::size_t fragment_holding(int rows, int seats, std::size_t block_bytes) {
  const std::size_t row = row_bytes(seats, static_cast<std::size_t>(seats) * block_bytes, false);
  return round_up(sizeof(FragmentHeader) + static_cast<std::size_t>(rows) * row, kCacheLine);
}

std::size_t affordable_fragment(const Layout& layout, int node, std::span<const std::size_t> lease_room,
                                Staging staging) {
  std::vector<std::size_t> hosted(layout.seats(node));
  std::size_t affordable = SIZE_MAX;
  for (const int seat : fragment_hosts(layout, node, lease_room)) {
    const std::size_t share = staging.fragment_share(lease_room[layout.members(node)[seat]]);
    affordable = std::min(affordable, share / ++hosted[seat]);
  }
  return round_down(affordable, kCacheLine);
}

}  // namespace

BundlePlan plan_bundles(const Layout& layout, std::span<const std::size_t> lease_room, Staging staging,
                        std::size_t wanted_block_limit) {
  const int seats = layout.most_seats();
  if (layout.nodes() == 1) return {};
  if (seats == 1) wanted_block_limit = 0;

  std::size_t fragment = fragment_holding(seats, seats, std::max(wanted_block_limit, kAnnouncementBytes));
  for (int node = 0; node < layout.nodes(); ++node) {
    fragment = std::min(fragment, affordable_fragment(layout, node, lease_room, staging));
  }
  const std::size_t least_limit = std::min(wanted_block_limit, kAlwaysBundledBytes);
  fragment = std::max(fragment, fragment_holding(1, seats, std::max(least_limit, kAnnouncementBytes)));

  const std::size_t payload = fragment - sizeof(FragmentHeader) - row_bytes(seats, 0, false);
  const std::size_t fitting_limit = std::max(payload / static_cast<std::size_t>(seats), least_limit);
  return {fragment, std::min(wanted_block_limit, fitting_limit)};
}

int lanes_of(const Layout& layout, int node) {
  return std::min(layout.nodes() - 1, std::max(kFewestLanes, layout.seats(node)));
}

int carriers_of(const Layout& layout, int node, bool shares_cores) {
  const int seats = layout.seats(node);
  return shares_cores ? std::max(1, seats / kSeatsForEachSharedCarrier) : seats;
}

std::vector<int> fragment_hosts(const Layout& layout, int node, std::span<const std::size_t> lease_room) {
  const std::span<const int> members = layout.members(node);
  std::vector<int> roomiest_first(members.size());
  std::iota(roomiest_first.begin(), roomiest_first.end(), 0);
  std::stable_sort(roomiest_first.begin(), roomiest_first.end(),
                   [&](int one, int other) { return lease_room[members[one]] > lease_room[members[other]]; });

  std::vector<int> hosts(2 * static_cast<std::size_t>(lanes_of(layout, node)));
  for (std::size_t index = 0; index < hosts.size(); ++index)
    hosts[index] = roomiest_first[index % members.size()];
  return hosts;
}

int destination_of_trip(int trip, int node, int nodes) {
  const int idle_step = step_of_pair(node, node, nodes);
  return partner_in_step(trip < idle_step ? trip : trip + 1, node, nodes);
}

int trip_between(int from, int to, int nodes) {
  const int step = step_of_pair(from, to, nodes);
  return step < step_of_pair(from, from, nodes) ? step : step - 1;
}

}  // namespace carpool
