// Blocks for the same node. The sender posts a cell for each neighbour, which holds a tiny block, points to
// a small one in the sender's outbox, or offers a large one for a single copy.
// Cost: one cache line a pair and two copies a byte; or one copy, and a wait for the receiver's answer.
// Ranks agree because the receiver does what the cell says.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/non_movable.h"
#include "common/plan/staging.h"
#include "runtime/engine/alltoall/pipe.h"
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
  bool is_done() const { return has_received_ && offers_.empty() && pipe_.is_idle(); }

  // What would let this rank go on. Only while it is not done.
  Event awaited_event() const;

 private:
  struct Neighbour {
    int local_rank;
    int rank;
    std::array<Cell*, 2> to;  // By the call's parity.
    std::array<Cell*, 2> from;
    const std::byte* segment;
    std::size_t piped_bytes = 0;
    std::array<std::span<const std::byte>, 2> last_block{};  // In its outbox, where the next will likely be.
  };
  struct Outbox {
    explicit Outbox(IntraNode& owner);
    Scratch space;
    std::uint64_t last_call = 0;
  };

  std::size_t parity() const { return call_number_ % 2; }
  bool all_have_received(std::uint64_t call) const;

  std::size_t outbox_bytes() const;
  void post(std::byte* outbox, Stores stores);
  void put_in_outbox(int rank, std::span<std::byte> space, Stores stores) const;
  Cell::State post_large(const Neighbour& neighbour, Cell& cell);
  bool hear_answers();

  bool collect();
  bool last_source_has_posted() const;
  void prefetch_sources() const;
  bool collect_large(Neighbour& source, std::uint64_t stamp, bool& moved);
  Cell::State copy_once(const Neighbour& source, const Cell& cell);

  NodeGroup& group_;
  std::size_t block_limit_;
  bool single_copy_;
  PipeWriter pipe_;
  StoreRace store_race_;
  std::vector<Neighbour> neighbours_;  // In the round robin's order.
  std::array<Outbox, 2> outboxes_;     // After what their predicate reads, so that they go first.

  CollectiveArgs* call_ = nullptr;
  std::uint64_t call_number_ = 0;
  std::uint64_t received_by_all_ = 0;  // As far as is known without a look.
  bool has_posted_ = false;
  bool has_received_ = false;
  bool owes_ring_ = false;
  bool hears_from_all_ = false;
  std::vector<Neighbour*> sources_;  // The first `sources_left_` are those whose blocks are not in yet.
  std::size_t sources_left_ = 0;
  std::vector<const Neighbour*> offers_;  // Those who have yet to answer.
};

}  // namespace carpool::runtime
