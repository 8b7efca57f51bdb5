#pragma once

#include <cstddef>
#include <cstdint>

namespace carpool::runtime {

struct CollectiveArgs;
class Hierarchy;
struct Steps;
struct TeamConfig;

// How Carpool makes one collective, in whichever form, and what algorithm selection must know of that.
struct Algorithm {
  // The coroutine of a hierarchical collective. Null for the all-to-all, whose protocols run side by side.
  Steps (*steps)(Hierarchy& team, CollectiveArgs& call) = nullptr;
  bool has_buffers = true;
  // Only the root can hand the call back to the MPI, since it hears from nobody.
  bool root_decides = false;
  // A call with larger blocks goes to the MPI: always, and under `auto`.
  std::size_t largest_block = SIZE_MAX;
  std::size_t (*largest_block_under_auto)(const TeamConfig& team, bool is_tuned) = nullptr;

  constexpr bool is_hierarchical() const { return steps != nullptr; }
};

inline constexpr Algorithm kAlltoall{};

}  // namespace carpool::runtime
