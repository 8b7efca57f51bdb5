#pragma once

#include <cstddef>
#include <cstdint>

#include "common/units.h"

namespace carpool::runtime {

struct CollectiveArgs;
class Hierarchy;
struct Steps;
struct TeamConfig;

// Who can hand a blocking call back to the MPI once it has begun. That takes a word to all ranks.
enum class HandBack : std::uint8_t { nobody, root, any_rank };

// How Carpool makes one collective, in whichever form, and what algorithm selection must know of that.
struct Algorithm {
  // The coroutine of a hierarchical collective. Null for the all-to-all, whose protocols run side by side.
  Steps (*steps)(Hierarchy& team, CollectiveArgs& call) = nullptr;
  bool has_buffers = true;
  HandBack hand_back = HandBack::nobody;
  // A call with larger blocks goes to the MPI: always, and under `auto`.
  std::size_t largest_block = SIZE_MAX;
  std::size_t (*largest_block_under_auto)(const TeamConfig& team, bool is_tuned) = nullptr;
  // Of a hierarchical one: up to this size it gets the calls until the autotuner says otherwise.
  std::size_t largest_likely_win = 4 * kKiB;
  // Null if it runs on every team.
  bool (*suits)(const TeamConfig& team) = nullptr;

  constexpr bool is_hierarchical() const { return steps != nullptr; }
};

inline constexpr Algorithm kAlltoall{};

}  // namespace carpool::runtime
