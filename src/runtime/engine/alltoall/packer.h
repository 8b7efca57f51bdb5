// The node-aware all-to-all with message aggregation: small blocks for another node form one bundle for each
// pair of nodes. This is every rank's side of it. It packs its record straight into the channel's send
// buffer, and unpacks its blocks from the receive buffer.
// Cost: nodes - 1 messages a node while a bundle fits one fragment, and two copies a byte.
// Ranks agree because a record describes its contents, and announces the blocks that are sent directly.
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
  Packer(NodeGroup& group, const Schedule& schedule)
      : group_(group), schedule_(schedule), states_(schedule.channels.size()) {}

  void start(CollectiveArgs& call, Schedule::Steps steps);
  bool advance();  // True if anything moved.
  bool is_done() const { return steps_left_ == 0; }

  // Valid only while it is not done.
  Event awaited_event() const;

 private:
  // This rank's progress on one channel.
  struct ChannelState {
    std::uint64_t sequence = 0;
    std::size_t step = 0;
    bool has_arrived = false;
    bool must_pack = false;
    bool must_read = false;
    bool is_staged = false;
    std::uint32_t fragments_read = 0;
    RecordHeader record{};
  };

  bool is_under_way(const ChannelState& state) const { return state.step < steps_.size(); }

  bool advance(const Channel& channel, ChannelState& state);
  void arrive(const Channel& channel, ChannelState& state);
  bool pack(const Channel& channel, ChannelState& state);
  void write_record(const ChannelState& state, std::byte* record);
  bool make_safe_to_overwrite(ChannelState& state);
  void read_fragment(const Channel& channel, ChannelState& state);
  void notify_leader_if_ready(const Channel& channel);

  NodeGroup& group_;
  const Schedule& schedule_;
  std::vector<ChannelState> states_;
  CollectiveArgs* call_ = nullptr;
  Schedule::Steps steps_;
  std::size_t steps_left_ = 0;
  std::vector<std::byte> staged_record_;
};

}  // namespace carpool::runtime
