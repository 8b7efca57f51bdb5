#include "runtime/engine/alltoall/alltoall.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

AlltoallTask::AlltoallTask(const TeamConfig& team_config, const Settings& settings, Network& network)
    : Task(team_config.wait_context_with(network)),
      team_config_(team_config),
      network_(network),
      rank_(team_config.rank()),
      node_(*team_config_.group, {settings.staging_bytes}, settings.arena_limit, team_config_.single_copy),
      packer_(*team_config_.group, team_config_.schedule),
      leader_(*team_config_.group, team_config_.schedule, network),
      direct_({*team_config.layout, rank_}, network, settings.direct_in_flight),
      swap_({*team_config.layout, rank_}, network, {settings.staging_bytes}) {}

void AlltoallTask::start(CollectiveArgs& call, Schedule::Trips trips) {
  call_ = &call;
  call.traffic.fallbacks |= team_config_.standing_fallbacks.fallbacks;
  // In place a block must pass through the host anyway.
  if (call.in_place()) call.config.node_limit = SIZE_MAX;
  owes_own_block_ = !call.in_place() && call.send.bytes(rank_) <= call.config.node_limit;
  node_.start(call);
  is_abroad_ = wait_context().spans_nodes || call.config.node_limit != SIZE_MAX;
  if (!is_abroad_) return;
  call.config.bundle_limit = std::min(call.config.bundle_limit, team_config_.schedule.plan.block_limit);
  if (call.are_equal && call.config.bundle_limit == 0) trips = {};
  packer_.start(call, trips);
  leader_.start(call, trips);
  if (!call.in_place()) direct_.start_sending(call);
  announce_known_blocks();
  awaits_announcements_ = true;
}

// Equal blocks need no word from their senders, and nor does the rank's own.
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
         (packer_.is_done() && (call_->config.node_limit == SIZE_MAX || node_.has_received()));
}

// What others wait for comes first, and what takes longest to reach them comes first of all.
Progress AlltoallTask::advance() {
  bool moved = is_abroad_ && advance_abroad();
  if (!node_.has_posted()) moved |= node_.try_to_post();
  if (std::exchange(owes_own_block_, false)) call_->copy_own_block(rank_, rank_);
  if (node_.has_posted()) moved |= node_.advance();
  if (!is_abroad_ && node_.is_done()) return Progress::done;
  return moved || (is_abroad_ && network_.has_transfers() && network_.poll()) ? Progress::moved
                                                                              : Progress::stuck;
}

bool AlltoallTask::advance_abroad() {
  bool moved = !packer_.is_done() && packer_.advance();
  moved |= !leader_.is_done() && leader_.advance();
  if (awaits_announcements_ && has_all_announcements()) {
    awaits_announcements_ = false;
    call_->in_place() ? swap_.start(*call_) : direct_.start_receiving(*call_);
  }
  moved |= !direct_.is_done() && direct_.advance();
  moved |= !swap_.is_done() && swap_.advance();
  is_abroad_ = awaits_announcements_ ||
               !(packer_.is_done() && leader_.is_done() && direct_.is_done() && swap_.is_done());
  return moved;
}

Event AlltoallTask::awaited_event() const {
  // A leader is called by name, whatever it wishes for.
  const Event on_node = node_.is_done() ? Event{Event::room} : node_.awaited_event();
  return on_node.kind == Event::anything || packer_.is_done() ? on_node : packer_.awaited_event();
}

}  // namespace carpool::runtime
