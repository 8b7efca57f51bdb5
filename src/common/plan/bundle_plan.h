// In a call, a node exchanges one bundle with each other node. Each such exchange is a step. A step runs on a
// channel: a send and a receive buffer of one fragment each, and the leader that serves them.
// Ranks agree because all compute the plan from the same gathered set-up data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/plan/layout.h"
#include "common/plan/staging.h"

namespace carpool {

// A fragment is this header followed by records, in the order in which their senders reserved space.
struct alignas(16) FragmentHeader {
  std::uint32_t bytes;  // With this header.
  std::uint32_t is_last;
};

// A record holds one sender's blocks for one node. If their sizes differ, a table of end offsets comes first.
// A block that is sent directly is represented by its size, and its end offset has kAnnouncedMark.
constexpr std::uint32_t kAnnouncedMark = 1U << 31U;
constexpr std::size_t kAnnouncementBytes = sizeof(std::uint64_t);

struct alignas(16) RecordHeader {
  std::uint32_t bytes;  // With this header and padding.
  std::uint32_t sender_local_rank;
  std::uint32_t equal_block_bytes;  // Zero if the blocks differ.
};

constexpr std::size_t record_bytes(int node_size, std::size_t payload, bool equal_blocks) {
  const std::size_t ends = equal_blocks ? 0 : sizeof(std::uint32_t) * static_cast<std::size_t>(node_size);
  return round_up(sizeof(RecordHeader) + ends + payload, alignof(RecordHeader));
}

struct BundlePlan {
  std::size_t fragment_bytes = 0;  // Zero on one node.
  std::size_t block_limit = 0;     // A record of such blocks fits a fragment. Zero: bundles hold only sizes.

  std::size_t record_space() const { return fragment_bytes - sizeof(FragmentHeader); }
};

// `region_room` is each rank's free space for regions.
BundlePlan plan_bundles(const Layout& layout, std::span<const std::size_t> region_room, Staging staging,
                        std::size_t wanted_block_limit);

// Even a node with few ranks runs this many steps at once.
constexpr int kFewestChannels = 4;

int channels_of(const Layout& layout, int node);
int leaders_of(const Layout& layout, int node, bool shares_cores);

// The local rank whose region holds each buffer: channel k's send buffer at 2k, its receive buffer at 2k + 1.
std::vector<int> fragment_hosts(const Layout& layout, int node, std::span<const std::size_t> region_room);

// A node's steps follow the pairwise exchange, less the pairing with itself. Step s uses channel s %
// channels.
int peer_of_step(int step, int node, int nodes);
int step_between(int from, int to, int nodes);

}  // namespace carpool
