#include "runtime/engine/alltoall/alltoall.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

Exchange::Exchange(const Agreement& agreement, const Settings& settings, Network& network)
    : Task(agreement.ties_with(network)),
      agreement_(agreement),
      network_(network),
      rank_(agreement.rank()),
      node_(*agreement_.team, {settings.staging_bytes}, settings.arena_limit, agreement_.single_copy),
      rider_(*agreement_.team, agreement_.timetable),
      carrier_(*agreement_.team, agreement_.timetable, network),
      direct_({*agreement.layout, rank_}, network, settings.direct_in_flight),
      swap_({*agreement.layout, rank_}, network, {settings.staging_bytes}) {}

void Exchange::start(Call& call, Timetable::Trips trips) {
  call_ = &call;
  call.traffic.detours |= agreement_.standing_detours.detours;
  // In place a block must pass through the host anyway.
  if (call.in_place()) call.variant.node_limit = SIZE_MAX;
  owes_own_block_ = !call.in_place() && call.send.bytes(rank_) <= call.variant.node_limit;
  node_.start(call);
  is_abroad_ = ties().spans_nodes || call.variant.node_limit != SIZE_MAX;
  if (!is_abroad_) return;
  call.variant.bundle_limit = std::min(call.variant.bundle_limit, agreement_.timetable.plan.block_limit);
  if (call.are_equal && call.variant.bundle_limit == 0) trips = {};
  rider_.start(call, trips);
  carrier_.start(call, trips);
  if (!call.in_place()) direct_.start_sending(call);
  announce_known_blocks();
  awaits_announcements_ = true;
}

// Equal blocks need no word from their senders, and nor does the rank's own.
void Exchange::announce_known_blocks() {
  const DirectRoute route{*agreement_.layout, rank_};
  if (!route.takes_any(*call_, call_->send)) return;
  const int end = call_->are_equal ? route.layout.ranks() : rank_ + 1;
  for (int peer = call_->are_equal ? 0 : rank_; peer < end; ++peer) {
    if (route.takes(*call_, call_->send, peer)) call_->announced.push_back({peer, call_->send.bytes(peer)});
  }
}

bool Exchange::has_all_announcements() const {
  return call_->are_equal ||
         (rider_.is_done() && (call_->variant.node_limit == SIZE_MAX || node_.has_received()));
}

// What others wait for comes first, and what takes longest to reach them comes first of all.
Progress Exchange::advance() {
  bool moved = is_abroad_ && advance_abroad();
  if (!node_.has_posted()) moved |= node_.try_to_post();
  if (std::exchange(owes_own_block_, false)) call_->copy_own_block(rank_, rank_);
  if (node_.has_posted()) moved |= node_.advance();
  if (!is_abroad_ && node_.is_done()) return Progress::done;
  return moved || (is_abroad_ && network_.has_transfers() && network_.poll()) ? Progress::moved
                                                                              : Progress::stuck;
}

bool Exchange::advance_abroad() {
  bool moved = !rider_.is_done() && rider_.advance();
  moved |= !carrier_.is_done() && carrier_.advance();
  if (awaits_announcements_ && has_all_announcements()) {
    awaits_announcements_ = false;
    call_->in_place() ? swap_.start(*call_) : direct_.start_receiving(*call_);
  }
  moved |= !direct_.is_done() && direct_.advance();
  moved |= !swap_.is_done() && swap_.advance();
  is_abroad_ = awaits_announcements_ ||
               !(rider_.is_done() && carrier_.is_done() && direct_.is_done() && swap_.is_done());
  return moved;
}

News Exchange::wish() const {
  // A carrier is called by name, whatever it wishes for.
  const News on_node = node_.is_done() ? News{News::room} : node_.wish();
  return on_node.kind == News::anything || rider_.is_done() ? on_node : rider_.wish();
}

}  // namespace carpool::runtime
