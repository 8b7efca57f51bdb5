// Where the policy `auto` leaves calls to the MPI. docs/performance.md has the measurements.
#pragma once

#include <cstddef>
#include <optional>

#include "exchange/exchange.h"
#include "route/reason.h"

namespace carpool {

inline Reason reason_against_layout(const Layout& layout) {
  return layout.most_seats() == 1 ? Reason::one_rank_a_node : Reason::none;
}

// An Alltoallv has no size that all ranks know, so it can only be judged whole.
inline Reason reason_against_call(const Exchange& exchange, std::optional<std::size_t> equal_block_bytes,
                                  bool saw_gpu_runtime) {
  // A GPU-aware MPI moves large blocks from device to device, where we would go through the host.
  if (!equal_block_bytes) return saw_gpu_runtime ? Reason::gpu_runtime : Reason::none;
  constexpr std::size_t kLargestBesideGpu = 4 * kKiB;
  if (saw_gpu_runtime && *equal_block_bytes > kLargestBesideGpu) return Reason::gpu_runtime;

  const bool all_direct = exchange.layout().nodes() > 1 && !exchange.bundle_plan().takes(*equal_block_bytes);
  return all_direct ? Reason::large_blocks : Reason::none;
}

}  // namespace carpool
