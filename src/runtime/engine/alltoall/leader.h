// The leader's part in the bundles: once a trip's roll is full, it sends each fragment as it fills, and
// receives the next as soon as the last has been read. Where sizes are by pair even an empty bundle is sent,
// since only its sender can know that it is empty.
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
  // A rank that carries on no channel is always done.
  Leader(NodeGroup& group, const Schedule& schedule, Network& network);

  void start(CollectiveArgs& call, Schedule::Trips trips);
  bool advance();  // True if anything moved.
  bool is_done() const { return trips_left_ == 0; }

 private:
  struct Duty {
    std::size_t channel = 0;
    std::uint64_t serial = 0;
    std::size_t trip = 0;
    std::optional<Channel::Roll> roll{};
    std::optional<Network::Request> sending{};
    std::optional<Network::Request> receiving{};
    bool sending_last = false;
    bool all_sent = false;
    bool all_received = false;
    std::uint32_t fragments_received = 0;
  };

  int far_leader(const Duty& duty) const;
  bool advance(const Channel& channel, Duty& duty);
  bool send(const Channel& channel, Duty& duty, const Channel::Roll& roll);
  bool receive(const Channel& channel, Duty& duty, const Channel::Roll& roll);

  NodeGroup& group_;
  const Schedule& schedule_;
  Network& network_;
  std::vector<Duty> duties_;
  std::vector<std::uint64_t> earlier_trips_;  // By channel.
  CollectiveArgs* call_ = nullptr;
  Schedule::Trips trips_;
  std::size_t trips_left_ = 0;
};

}  // namespace carpool::runtime
