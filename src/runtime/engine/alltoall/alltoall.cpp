#include "runtime/engine/alltoall/alltoall.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

AlltoallTask::AlltoallTask(const TeamConfig& team_config, const Settings& settings, Network& network)
    : Task(team_config.wait_context_with(network)),
      team_config_(team_config),
      network_(network),
      rank_(team_config.rank()),
      intra_node_(*team_config_.group, {settings.staging_bytes}, settings.arena_limit,
                  team_config_.single_copy),
      packer_(*team_config_.group, team_config_.schedule),
      leader_(*team_config_.group, team_config_.schedule, network),
      direct_({*team_config.layout, rank_}, network, settings.direct_in_flight),
      swap_({*team_config.layout, rank_}, network, {settings.staging_bytes}) {}

void AlltoallTask::start(CollectiveArgs& call, Schedule::Steps steps) {
  call_ = &call;
  call.traffic.fallbacks |= team_config_.standing_fallbacks.fallbacks;
  // In place, a block in GPU memory must pass through the host anyway.
  if (call.in_place) call.config.node_limit = SIZE_MAX;
  must_copy_own_block_ = !call.in_place && call.send.bytes(rank_) <= call.config.node_limit;
  intra_node_.start(call);
  uses_network_ = wait_context().spans_nodes || call.config.node_limit != SIZE_MAX;
  if (!uses_network_) return;
  call.config.bundle_limit = std::min(call.config.bundle_limit, team_config_.schedule.plan.block_limit);
  if (call.are_equal && call.config.bundle_limit == 0) steps = {};
  packer_.start(call, steps);
  leader_.start(call, steps);
  if (!call.in_place) direct_.start_sending(call);
  announce_known_blocks();
  awaits_announcements_ = true;
}

// The receiver knows the sizes of equal blocks, and of its own, without hearing from the sender.
void AlltoallTask::announce_known_blocks() {
  const DirectRoute route{*team_config_.layout, rank_};
  if (!route.takes_any(*call_, call_->send)) return;
  const int end = call_->are_equal ? route.layout.ranks() : rank_ + 1;
  for (int peer = call_->are_equal ? 0 : rank_; peer < end; ++peer) {
    if (route.takes(*call_, call_->send, peer)) call_->announced.push_back({peer, call_->send.bytes(peer)});
  }
}

bool AlltoallTask::has_all_announcements() const {
  return call_->are_equal ||
         (packer_.is_done() && (call_->config.node_limit == SIZE_MAX || intra_node_.has_received()));
}

// Work that other ranks wait for comes first, starting with the network, which has the longest latency.
Progress AlltoallTask::advance() {
  bool moved = uses_network_ && advance_inter_node();
  if (!intra_node_.has_posted()) moved |= intra_node_.try_to_post();
  if (std::exchange(must_copy_own_block_, false)) call_->copy_own_block(rank_, rank_);
  if (intra_node_.has_posted()) moved |= intra_node_.advance();
  if (!uses_network_ && intra_node_.is_done()) return Progress::done;
  return moved || (uses_network_ && network_.has_transfers() && network_.poll()) ? Progress::moved
                                                                                 : Progress::stuck;
}

bool AlltoallTask::advance_inter_node() {
  bool moved = !packer_.is_done() && packer_.advance();
  moved |= !leader_.is_done() && leader_.advance();
  if (awaits_announcements_ && has_all_announcements()) {
    awaits_announcements_ = false;
    call_->in_place ? swap_.start(*call_) : direct_.start_receiving(*call_);
  }
  moved |= !direct_.is_done() && direct_.advance();
  moved |= !swap_.is_done() && swap_.advance();
  uses_network_ = awaits_announcements_ ||
                  !(packer_.is_done() && leader_.is_done() && direct_.is_done() && swap_.is_done());
  return moved;
}

Event AlltoallTask::awaited_event() const {
  // A leader needs no event of its own, since notify_rank wakes it whatever it waits for.
  const Event on_node = intra_node_.is_done() ? Event{Event::room} : intra_node_.awaited_event();
  return on_node.kind == Event::anything || packer_.is_done() ? on_node : packer_.awaited_event();
}

}  // namespace carpool::runtime
