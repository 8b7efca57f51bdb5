// Point-to-point messages for large blocks. Direct is the scattered (linear shift) all-to-all with a bounded
// number of messages in flight, from the user's buffer to the user's buffer.
// Cost: one message a block, and no copy by Carpool.
// It cannot deadlock, because in step s a rank sends s ranks up and receives from s ranks down, so the
// earliest unfinished step is posted at both ends.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <vector>

#include "common/plan/layout.h"
#include "common/plan/staging.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/network.h"

namespace carpool::runtime {

// Selects the blocks that are sent as messages of their own.
struct DirectRoute {
  const Layout& layout;
  int rank;

  bool takes_any(const CollectiveArgs& call, const Buffer& buffer) const {
    return buffer.largest_block() > call.config.node_limit ||
           (layout.nodes() > 1 && !call.config.bundles(buffer.largest_block()));
  }
  bool takes(const CollectiveArgs& call, const Buffer& buffer, int peer) const {
    const bool is_neighbour = layout.node_of(peer) == layout.node_of(rank);
    return buffer.bytes(peer) > (is_neighbour ? call.config.node_limit : call.config.bundle_limit);
  }
};

class Direct {
 public:
  Direct(DirectRoute route, Network& network, std::size_t in_flight)
      : route_(route), network_(network), in_flight_(in_flight) {}

  void start_sending(CollectiveArgs& call);
  // Once every block has been announced.
  void start_receiving(CollectiveArgs& call);
  bool advance();  // True if anything moved.
  bool is_done() const { return sends_.is_done() && receives_.is_done(); }

 private:
  struct Transfer {
    Network::Request request;
    int peer;
    std::size_t bytes;
    const Buffer* owner;  // Null for a discarded block.
  };
  struct Queue {
    int next_step = 0;
    int steps = 0;
    std::vector<Transfer> transfers{};

    bool is_done() const { return next_step == steps && transfers.empty(); }
  };

  template <typename Post>
  bool advance(Queue& queue, const Post& post_step);

  // False if no buffer is available yet.
  bool post_receive(const Announcement& block);
  bool post_send(int peer);

  DirectRoute route_;
  Network& network_;
  std::size_t in_flight_;
  CollectiveArgs* call_ = nullptr;
  Queue sends_;
  Queue receives_;
  std::vector<std::byte> discarded_;
};

// The in-place form: a pairwise exchange in chunks, so that the staging memory does not grow with the block.
// Cost: two copies a byte, and a message for each chunk.
// Ranks agree because each has announced its size, and the chunk size comes from a setting that all share.
class DirectSwap {
 public:
  DirectSwap(DirectRoute route, Network& network, Staging staging)
      : route_(route), network_(network), chunk_bytes_(staging.swap_space() / (2 * kSwapsAtOnce)) {}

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
