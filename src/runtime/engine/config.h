#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace carpool::runtime {

// Whether a node has as many leaders as its cores suggest, or the other choice: one in place of many.
enum class LeaderCount : std::uint8_t { judged, opposite };

constexpr std::array kLeaderCounts{LeaderCount::judged, LeaderCount::opposite};

struct ByLeaderCount {
  std::array<int, kLeaderCounts.size()> values{};

  int operator[](LeaderCount leader_count) const { return values[static_cast<std::size_t>(leader_count)]; }
  int& operator[](LeaderCount leader_count) { return values[static_cast<std::size_t>(leader_count)]; }
};

// Which protocols one call takes. It may change from call to call, on all ranks alike.
struct Config {
  std::size_t bundle_limit = SIZE_MAX;
  LeaderCount leader_count = LeaderCount::judged;
  // Beside a GPU, a larger block is the MPI's even within a node, since it can go from device to device.
  std::size_t node_limit = SIZE_MAX;
  std::size_t slot_limit = SIZE_MAX;   // Of a forwarded call.
  std::size_t block_limit = SIZE_MAX;  // A gather or broadcast of larger blocks is handed back to the MPI.

  bool bundles(std::size_t block_bytes) const { return block_bytes <= bundle_limit; }
  // What of a neighbour's block goes through the arena.
  std::size_t on_node(std::size_t block_bytes) const { return block_bytes <= node_limit ? block_bytes : 0; }

  bool routes_like(const Config& other, std::size_t largest_block) const {
    const auto agree = [largest_block](std::size_t limit, std::size_t other_limit) {
      return std::min(limit, largest_block) == std::min(other_limit, largest_block);
    };
    return leader_count == other.leader_count && slot_limit == other.slot_limit &&
           agree(bundle_limit, other.bundle_limit) && agree(node_limit, other.node_limit) &&
           agree(block_limit, other.block_limit);
  }
};

inline constexpr Config kDefaultConfig{};

}  // namespace carpool::runtime
