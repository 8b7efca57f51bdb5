// The cost of a rank's local work in an all-to-all, estimated for a current server. The choice of forwarding,
// the cost model and the simulation use it.
#pragma once

namespace carpool {

constexpr double kCopyOfOneCore = 5e9;
constexpr double kSharedMemoryLatency = 0.2e-6;
// To look up a block's size and address, and to start its copy.
constexpr double kBlockSeconds = 3e-9;
// In every step, every rank updates the channel's control words, whose cache lines the whole node shares.
constexpr double kStepControlSeconds = 150e-9;

// Packing a block into a bundle and unpacking it.
constexpr double handling_seconds(double block_bytes) {
  return 2 * (kBlockSeconds + block_bytes / kCopyOfOneCore);
}

// A forwarded block is also copied into a transit buffer.
constexpr double kForwardedHandling = 1.5;

}  // namespace carpool
