// The leader's side of the bundles (see packer.h). Once all local ranks have arrived at a step, it sends each
// fragment when it is complete, and posts the next receive when the last fragment has been read. In an
// Alltoallv even an empty bundle is sent, since the receiver cannot know that it is empty.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/network.h"
#include "runtime/engine/node_group.h"
#include "runtime/engine/schedule.h"

namespace carpool::runtime {

class Leader {
 public:
  // A rank that leads no channel is always done.
  Leader(NodeGroup& group, const Schedule& schedule, Network& network)
      : group_(group), schedule_(schedule), network_(network), earlier_steps_(schedule.channels.size()) {}

  void start(CollectiveArgs& call, Schedule::Steps steps);
  bool advance();  // True if anything moved.
  bool is_done() const { return steps_left_ == 0; }

 private:
  struct ChannelState {
    std::size_t channel = 0;
    std::uint64_t sequence = 0;
    std::size_t step = 0;
    std::optional<Channel::Arrivals> arrivals{};
    std::optional<Network::Request> sending{};
    std::optional<Network::Request> receiving{};
    bool sending_last = false;
    bool all_sent = false;
    bool all_received = false;
    std::uint32_t fragments_received = 0;
  };

  int peer_leader(std::size_t step) const { return steps_[step].peer_leaders[call_->config.leader_count]; }
  bool advance(const Channel& channel, ChannelState& state);
  bool send(const Channel& channel, ChannelState& state, const Channel::Arrivals& arrivals);
  bool receive(const Channel& channel, ChannelState& state, const Channel::Arrivals& arrivals);

  NodeGroup& group_;
  const Schedule& schedule_;
  Network& network_;
  std::vector<ChannelState> states_;
  std::vector<std::uint64_t> earlier_steps_;  // By channel.
  CollectiveArgs* call_ = nullptr;
  Schedule::Steps steps_;
  std::size_t steps_left_ = 0;
};

}  // namespace carpool::runtime
