// In place, two ranks on different nodes swap their large blocks a chunk at a time, so that the staging
// memory does not grow with the block. Cost: two copies a byte, and a message for each chunk.
// Ranks agree because each has announced its size, and the chunk size is a joint setting.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "common/plan/staging.h"
#include "runtime/engine/alltoall/direct.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/network.h"

namespace carpool::runtime {

class DirectSwap {
 public:
  DirectSwap(DirectRoute route, Network& network, Staging staging);

  // Once every block has been announced.
  void start(CollectiveArgs& call);
  bool advance();  // True if anything moved.
  bool is_done() const { return space_.empty(); }

 private:
  static constexpr std::size_t kSwapsAtOnce = 2;

  struct Swap {
    std::optional<int> peer;
    std::size_t bytes_out = 0;
    std::size_t bytes_in = 0;
    std::size_t offset = 0;
    std::optional<Network::Request> sending{};
    std::optional<Network::Request> receiving{};
  };

  Swap next_swap();
  bool advance(Swap& swap, int peer, std::byte* space);

  DirectRoute route_;
  Network& network_;
  std::size_t chunk_bytes_;
  CollectiveArgs* call_ = nullptr;
  int next_step_ = 0;
  std::array<Swap, kSwapsAtOnce> swaps_;
  std::vector<std::byte> space_;  // Held only during a call.
};

}  // namespace carpool::runtime
