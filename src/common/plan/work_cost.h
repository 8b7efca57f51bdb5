// What a rank's own work in an exchange takes, for the choice of a route and for modelled and simulated
// times. These are estimates for a current server.
#pragma once

namespace carpool {

constexpr double kCopyOfOneCore = 5e9;
constexpr double kSharedMemoryLatency = 0.2e-6;
// To look at a block's size and place, and to start its copy.
constexpr double kBlockSeconds = 3e-9;
// Every rank signs, boards and reads on every trip, on cache lines that its neighbours use too.
constexpr double kRollSeconds = 150e-9;

// Into a bundle and out of one.
constexpr double handling_seconds(double block_bytes) {
  return 2 * (kBlockSeconds + block_bytes / kCopyOfOneCore);
}

// A forwarded block is also copied into a depot.
constexpr double kForwardedHandling = 1.5;

}  // namespace carpool
