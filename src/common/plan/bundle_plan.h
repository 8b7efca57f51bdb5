// A node makes one trip to each other node in a call. A trip takes a channel: one fragment of space each way,
// and the leader that sends and receives it. Every rank works out the same plan from the same offers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/plan/layout.h"
#include "common/plan/staging.h"

namespace carpool {

// A fragment is this header and then rows, in the order in which their senders came.
struct alignas(16) FragmentHeader {
  std::uint32_t bytes;  // With this header.
  std::uint32_t is_last;
};

// A row is one sender's blocks for one node. Where they differ in size, the end of each comes first.
// In place of a block that travels directly it may have that block's size, whose end is then marked.
constexpr std::uint32_t kAnnouncedMark = 1U << 31U;
constexpr std::size_t kAnnouncementBytes = sizeof(std::uint64_t);

struct alignas(16) RowHeader {
  std::uint32_t bytes;  // With this header and padding.
  std::uint32_t sender_local_rank;
  std::uint32_t equal_block_bytes;  // Zero if the blocks differ.
};

constexpr std::size_t row_bytes(int node_size, std::size_t payload, bool equal_blocks) {
  const std::size_t ends = equal_blocks ? 0 : sizeof(std::uint32_t) * static_cast<std::size_t>(node_size);
  return round_up(sizeof(RowHeader) + ends + payload, alignof(RowHeader));
}

struct BundlePlan {
  std::size_t fragment_bytes = 0;  // Zero on one node.
  std::size_t block_limit = 0;     // So small that a row fits one fragment. Zero: bundles hold only sizes.

  std::size_t row_space() const { return fragment_bytes - sizeof(FragmentHeader); }
};

// `region_room` is what each rank can still region.
BundlePlan plan_bundles(const Layout& layout, std::span<const std::size_t> region_room, Staging staging,
                        std::size_t wanted_block_limit);

// A node of few ranks still makes this many trips at once.
constexpr int kFewestChannels = 4;

int channels_of(const Layout& layout, int node);
int leaders_of(const Layout& layout, int node, bool shares_cores);

// The local rank in whose region each fragment lies: channel k's outgoing one at 2k, and its incoming one
// after it.
std::vector<int> fragment_hosts(const Layout& layout, int node, std::span<const std::size_t> region_room);

// Trips are numbered from 0 in the round robin's order. Trip t takes channel t % channels.
int destination_of_trip(int trip, int node, int nodes);
int trip_between(int from, int to, int nodes);

}  // namespace carpool
