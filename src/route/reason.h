#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace carpool {

// Why a call goes to the MPI.
enum class Reason : std::uint8_t {
  none,
  policy,
  settings,
  intercommunicator,
  outsiders,
  invalid_argument,
  warming_up,
  one_rank_a_node,
  large_blocks,
  gpu_runtime,
  no_shared_memory,
  no_access,
  no_lease,
};

struct ReasonText {
  std::string_view key;
  std::string_view words;
};

constexpr std::array kReasonTexts{
    ReasonText{"none", ""},
    ReasonText{"policy", "the policy is 'never'"},
    ReasonText{"settings", "a setting is bad, or differs between ranks"},
    ReasonText{"intercommunicator", "the communicator is an intercommunicator"},
    ReasonText{"outsiders", "the communicator joins separate launches, or was split from one of a session"},
    ReasonText{"invalid_argument", "an argument is invalid, which the MPI reports"},
    ReasonText{"warming_up", "they were among the first calls on their communicator"},
    ReasonText{"one_rank_a_node", "no two ranks share a node"},
    ReasonText{"large_blocks", "the blocks are so large that the MPI is as fast"},
    ReasonText{"gpu_runtime", "a GPU runtime is loaded, and the blocks may be large and on a device"},
    ReasonText{"no_shared_memory", "on some node /dev/shm (CARPOOL_ARENA_DIR) is full or cannot be written"},
    ReasonText{"no_access", "some rank may not open its neighbour's shared memory through /proc"},
    ReasonText{"no_lease", "other live communicators hold all the staging memory (CARPOOL_STAGING)"},
};

constexpr const ReasonText& text_of(Reason reason) { return kReasonTexts[static_cast<std::size_t>(reason)]; }

}  // namespace carpool
