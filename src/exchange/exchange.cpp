#include "exchange/exchange.h"

#include <algorithm>
#include <vector>

namespace carpool {

Exchange::Exchange(Agreement agreement, const Settings& settings, Network& network)
    : agreement_(std::move(agreement)),
      network_(network),
      rank_(agreement_.team->rank(agreement_.team->own_seat())),
      node_(*agreement_.team, {settings.staging_bytes}, settings.arena_limit, agreement_.single_copy),
      rider_(*agreement_.team, agreement_.timetable),
      carrier_(*agreement_.team, agreement_.timetable, network),
      direct_({layout(), bundle_plan(), rank_}, network, settings.direct_in_flight),
      swap_({layout(), bundle_plan(), rank_}, network, {settings.staging_bytes}) {}

void Exchange::start(Call& call) {
  call_ = &call;
  call.traffic.detours |= agreement_.standing_detours.detours;
  owes_own_block_ = !call.in_place();
  node_.start(call);
  is_abroad_ = layout().nodes() > 1;
  if (!is_abroad_) return;
  rider_.start(call);
  carrier_.start(call);
  if (call.in_place()) {
    swap_.start(call);
  } else {
    direct_.start(call);
  }
}

// What others wait for comes first, and what takes longest to reach them comes first of all.
Progress Exchange::advance() {
  bool moved = is_abroad_ && advance_abroad();
  if (!node_.has_posted()) moved |= node_.try_to_post();
  if (owes_own_block_) copy_own_block();
  if (node_.has_posted()) moved |= node_.advance();
  if (!is_abroad_ && node_.is_done()) return Progress::done;
  return moved || (is_abroad_ && network_.has_transfers() && network_.poll()) ? Progress::moved
                                                                              : Progress::stuck;
}

bool Exchange::advance_abroad() {
  bool moved = !rider_.is_done() && rider_.advance();
  moved |= !carrier_.is_done() && carrier_.advance();
  moved |= !direct_.is_done() && direct_.advance();
  moved |= !swap_.is_done() && swap_.advance();
  is_abroad_ = !(rider_.is_done() && carrier_.is_done() && direct_.is_done() && swap_.is_done());
  return moved;
}

News Exchange::wish() const {
  // A carrier is called by name, whatever it wishes for.
  const News on_node = node_.is_done() ? News{News::room} : node_.wish();
  return on_node.kind == News::anything || rider_.is_done() ? on_node : rider_.wish();
}

void Exchange::copy_own_block() {
  owes_own_block_ = false;
  const std::size_t bytes = call_->send.bytes(rank_);
  if (bytes == 0) return;
  if (const std::byte* block = call_->send.in_one_piece(rank_)) {
    call_->deliver(rank_, 0, {block, bytes});
    return;
  }
  constexpr std::size_t kBounceBytes = 16 * kKiB;
  std::vector<std::byte> bounce(std::min(bytes, kBounceBytes));
  for (std::size_t offset = 0; offset < bytes; offset += bounce.size()) {
    const std::span piece(bounce.data(), std::min(bounce.size(), bytes - offset));
    call_->send.read(rank_, offset, piece);
    call_->deliver(rank_, offset, piece);
  }
}

}  // namespace carpool
