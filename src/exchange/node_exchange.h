// Blocks for the same node. The sender posts a cell for each neighbour, which holds a tiny block, points to
// a small one in the sender's outbox, or offers a large one for a single copy.
// Cost: one cache line a pair and two copies a byte; or one copy, and a wait for the receiver's answer.
// Ranks agree because the receiver does what the cell says.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/pinned.h"
#include "exchange/call.h"
#include "exchange/pipe.h"
#include "exchange/team.h"
#include "route/staging.h"

namespace carpool {

class NodeExchange : Pinned {
 public:
  NodeExchange(Team& team, Staging staging, std::size_t arena_limit, bool single_copy);

  void start(Call& call);
  bool advance();  // True if anything moved.
  bool is_done() const { return posted_ && sources_.empty() && offers_.empty() && pipe_.is_idle(); }

  // What would let this rank go on. Only while it is not done.
  News wish() const;

 private:
  struct Source {
    int seat;
    std::size_t piped_bytes = 0;
  };
  struct Outbox {
    explicit Outbox(NodeExchange& owner);
    Bulk space;
    std::uint64_t last_call = 0;
  };

  bool cells_are_free();
  void post();
  std::size_t outbox_bytes() const;
  Cell::State post_large(int seat, Cell& cell);
  bool collect();
  bool collect_from(Source& source, bool& moved);
  Cell::State copy_once(int seat, const Cell& cell);
  bool hear_answers();
  bool all_have_received(std::uint64_t call) const;

  Team& team_;
  std::size_t block_limit_;
  bool single_copy_;
  PipeWriter pipe_;
  const std::vector<int> neighbours_;                // In the round robin's order.
  std::vector<std::uint64_t> known_received_;  // By seat, to spare a look at the neighbour's own word.
  std::array<Outbox, 2> outboxes_;             // After what their predicate reads, so that they go first.

  Call* call_ = nullptr;
  std::uint64_t call_number_ = 0;
  bool posted_ = false;
  bool has_large_sources_ = false;
  std::vector<Source> sources_;  // Those whose blocks are not in yet.
  std::vector<int> offers_;      // Those who have yet to answer.
};

}  // namespace carpool
