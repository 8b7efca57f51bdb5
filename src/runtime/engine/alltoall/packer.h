// Small blocks for another node travel together, one bundle for each pair of nodes. This is every rank's
// part: it writes its row straight into the outgoing bundle, and reads its blocks out of the incoming one.
// Cost: nodes - 1 messages a node while a bundle fits one fragment, and two copies a byte.
// Ranks agree because a row says what it holds, and announces the blocks that travel directly.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/node_group.h"
#include "runtime/engine/schedule.h"

namespace carpool::runtime {

class Packer {
 public:
  Packer(NodeGroup& group, const Schedule& schedule);

  void start(CollectiveArgs& call, Schedule::Trips trips);
  bool advance();  // True if anything moved.
  bool is_done() const { return trips_left_ == 0; }

  // What would let this rank go on. Only while it is not done.
  Event awaited_event() const;

 private:
  // This rank's progress on one channel.
  struct Ride {
    std::uint64_t serial = 0;
    std::size_t trip = 0;
    bool has_signed = false;
    bool must_board = false;
    bool must_read = false;
    bool is_staged = false;
    std::uint32_t fragments_read = 0;
    RowHeader row{};
  };

  bool is_under_way(const Ride& ride) const { return ride.trip < trips_.size(); }

  bool advance(const Channel& channel, Ride& ride);
  void sign(const Channel& channel, Ride& ride);
  bool board(const Channel& channel, Ride& ride);
  void write_row(const Ride& ride, std::byte* row);
  bool make_safe_to_overwrite(Ride& ride);
  void read_fragment(const Channel& channel, Ride& ride);
  void call_leader_if_ready(const Channel& channel);

  NodeGroup& group_;
  const Schedule& schedule_;
  std::vector<Ride> rides_;
  CollectiveArgs* call_ = nullptr;
  Schedule::Trips trips_;
  std::size_t trips_left_ = 0;
  std::vector<std::byte> staged_row_;
};

}  // namespace carpool::runtime
