// A large block for another node is one message, from the user's buffer to the user's buffer.
// Cost: one message a block, and no copy of ours. Only so many are in flight each way; in step s a rank sends
// s ranks up and receives from s ranks down, so the earliest unfinished step is posted at both ends.
#pragma once

#include <cstddef>
#include <vector>

#include "common/plan/layout.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/network.h"

namespace carpool::runtime {

// Tells which of a rank's blocks travel directly.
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
  Direct(DirectRoute route, Network& network, std::size_t in_flight);

  void start_sending(CollectiveArgs& call);
  // Once every block has been announced.
  void start_receiving(CollectiveArgs& call);
  bool advance();  // True if anything moved.
  bool is_done() const { return sends_.is_done() && receives_.is_done(); }

 private:
  struct Transfer {
    Network::Request ticket;
    int peer;
    std::size_t bytes;
    const Buffer* lender;
  };
  struct Window {
    int next_step = 0;
    int steps = 0;
    std::vector<Transfer> transfers{};

    bool is_done() const { return next_step == steps && transfers.empty(); }
  };

  template <typename Post>
  bool advance(Window& window, const Post& post_step);

  // False if it must be tried again.
  bool post_receive(const Announcement& block);
  bool post_send(int peer);

  DirectRoute route_;
  Network& network_;
  std::size_t in_flight_;
  CollectiveArgs* call_ = nullptr;
  Window sends_;
  Window receives_;
  std::vector<std::byte> sink_;
};

}  // namespace carpool::runtime
