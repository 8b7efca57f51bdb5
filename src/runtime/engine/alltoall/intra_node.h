// The all-to-all within a node. A rank posts one mailbox (a fastbox) for each neighbour. It holds a tiny
// block inline, points to a small one in the sender's eager buffer, or starts a rendezvous, in which the
// receiver copies a large one by cross-memory attach.
// Cost: one cache line a pair and two copies a byte; or one copy, and a wait for the receiver's reply.
// Ranks agree because the receiver does what the mailbox says.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/non_movable.h"
#include "common/plan/staging.h"
#include "runtime/engine/alltoall/pipeline.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/node_group.h"
#include "runtime/shm/stores.h"

namespace carpool::runtime {

class IntraNode : NonMovable {
 public:
  IntraNode(NodeGroup& group, Staging staging, std::size_t arena_limit, bool single_copy);

  void start(CollectiveArgs& call);
  bool has_posted() const { return has_posted_; }
  bool try_to_post();
  bool advance();  // After the post. True if anything moved.
  bool has_received() const { return has_received_; }
  bool is_done() const { return has_received_ && rendezvous_.empty() && pipeline_.is_idle(); }

  // Valid only while it is not done.
  Event awaited_event() const;

 private:
  struct Neighbour {
    int local_rank;
    int rank;
    std::array<Mailbox*, 2> to;  // By the call's parity.
    std::array<Mailbox*, 2> from;
    const std::byte* segment;
    std::size_t piped_bytes = 0;
    std::array<std::span<const std::byte>, 2> last_block{};  // The next is likely to be at the same address.
  };
  struct EagerBuffer {
    explicit EagerBuffer(IntraNode& owner);
    Scratch space;
    std::uint64_t last_call = 0;
  };

  std::size_t parity() const { return call_number_ % 2; }
  bool all_have_received(std::uint64_t call) const;

  std::size_t eager_bytes() const;
  void post(std::byte* eager, Stores stores);
  void copy_to_eager_buffer(int rank, std::span<std::byte> space, Stores stores) const;
  Mailbox::State post_large(const Neighbour& neighbour, Mailbox& mailbox);
  bool poll_replies();

  bool receive_blocks();
  bool last_source_has_posted() const;
  void prefetch_sources() const;
  bool receive_large(Neighbour& source, std::uint64_t stamp, bool& moved);
  Mailbox::State try_single_copy(const Neighbour& source, const Mailbox& mailbox);

  NodeGroup& group_;
  std::size_t block_limit_;
  bool single_copy_;
  PipelineWriter pipeline_;
  StoreSelector store_selector_;
  std::vector<Neighbour> neighbours_;         // In the order of the pairwise exchange.
  std::array<EagerBuffer, 2> eager_buffers_;  // Destroyed before the members that their callback reads.

  CollectiveArgs* call_ = nullptr;
  std::uint64_t call_number_ = 0;
  std::uint64_t received_by_all_ = 0;  // A lower bound, known without reading shared memory.
  bool has_posted_ = false;
  bool has_received_ = false;
  bool must_notify_ = false;
  bool all_are_sources_ = false;
  std::vector<Neighbour*> sources_;  // The blocks of the first `sources_left_` have not been received yet.
  std::size_t sources_left_ = 0;
  std::vector<const Neighbour*> rendezvous_;  // Receivers that have not replied yet.
};

}  // namespace carpool::runtime
