// Barrier, Allgather(v), Bcast and Allreduce. Each rank posts a note on its slot ring. On one node all read
// the notes. Otherwise the leader copies or combines them onto the board, relays that, and all read the
// board. What does not fit a note takes several rounds. Cost: each rank waits once a round, and a byte enters
// a node once. Ranks agree because every note bears a signature. If those differ, or one is a refusal, all
// ranks end the first round with a refusal, and have written nothing. A reduction takes local ranks and nodes
// in one fixed order.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/combiner.h"
#include "runtime/engine/hierarchical/leaders.h"
#include "runtime/engine/hierarchical/slot_ring.h"
#include "runtime/engine/progress/task.h"
#include "runtime/engine/team_config.h"

namespace carpool::runtime {

class Meeting final : public Task {
 public:
  Meeting(const TeamConfig& team_config, Network& network);

  // A barrier ignores the call's buffers.
  void start(const Agenda& agenda, CollectiveArgs& call);
  Progress advance() override;
  Event awaited_event() const override;

  // How much of every rank's block one round is sure to take.
  std::size_t piece_bytes(Agenda::Kind kind) const;

 private:
  enum class Stage : std::uint8_t { posting, collecting, relaying, publishing, reading, done };
  static constexpr int kLeaderLocalRank = 0;

  bool is_leader() const { return group_.local_rank() == kLeaderLocalRank; }
  bool is_broadcast() const { return agenda_.kind == Agenda::broadcast; }
  std::size_t share_of(int rank) const;
  std::size_t gathered_bytes() const;
  Signature own_signature() const;
  Signature signature_of_notes() const;
  bool has_room_for(std::size_t bytes, Signature signature);
  bool has_lost_patience();
  bool notes_are_in();

  void begin_round();
  bool take_step();
  bool post();
  bool collect();
  bool relay();
  bool publish();
  bool read_board();
  void post_board(std::size_t bytes, Signature signature);
  void end_round(Signature signature);

  void read_notes();
  void combine_notes(std::span<std::byte> result) const;
  std::size_t lay_out_board();
  void fill_board(std::span<std::byte> board) const;

  const Layout& layout_;
  NodeGroup& group_;
  HierarchyPlan plan_;
  int rank_;
  int node_;
  std::vector<SlotRing> desks_;  // By local rank.
  SlotRing board_;
  Relay relay_;
  std::vector<std::size_t> node_starts_;
  std::vector<std::byte> combined_;  // Not on the stack, which may be a small one.

  Agenda agenda_;
  CollectiveArgs* call_ = nullptr;
  std::size_t largest_block_ = 0;
  std::size_t piece_ = 0;
  Signature signature_ = 0;
  bool uses_board_ = false;
  std::optional<std::chrono::steady_clock::time_point> stuck_since_;

  std::uint64_t round_ = 0;
  std::uint64_t finished_by_all_ = 0;  // As far as is known without a look.
  std::size_t offset_ = 0;             // Of this round's piece in every block.
  Stage stage_ = Stage::done;
  int next_unseen_local_rank_ = 0;
  int end_of_posting_local_ranks_ = 0;
  std::size_t board_bytes_ = 0;
};

}  // namespace carpool::runtime
