#include "runtime/engine/alltoall/direct_swap.h"

#include <algorithm>

namespace carpool::runtime {

DirectSwap::DirectSwap(DirectRoute route, Network& network, Staging staging)
    : route_(route), network_(network), chunk_bytes_(staging.swap_space() / (2 * kSwapsAtOnce)) {}

void DirectSwap::start(CollectiveArgs& call) {
  if (!route_.takes_any(call, call.send) && call.announced.empty()) return;
  call_ = &call;
  next_step_ = 0;
  std::ranges::sort(call.announced, {}, &Announcement::peer);
  std::size_t largest = call.send.largest_block();
  for (const Announcement& block : call.announced) largest = std::max(largest, block.bytes);
  space_.resize(2 * kSwapsAtOnce * std::min(chunk_bytes_, largest));
}

bool DirectSwap::advance() {
  bool moved = false;
  std::byte* space = space_.data();
  for (Swap& swap : swaps_) {
    if (!swap.peer) swap = next_swap();
    if (swap.peer) moved |= advance(swap, *swap.peer, space);
    space += space_.size() / kSwapsAtOnce;
  }
  const bool any_busy = std::any_of(swaps_.begin(), swaps_.end(), [](const Swap& swap) { return swap.peer; });
  if (any_busy || next_step_ < route_.layout.ranks()) return moved;
  space_ = std::vector<std::byte>();
  return true;
}

DirectSwap::Swap DirectSwap::next_swap() {
  while (next_step_ < route_.layout.ranks()) {
    const int peer = partner_in_step(next_step_++, route_.rank, route_.layout.ranks());
    const auto found = std::ranges::lower_bound(call_->announced, peer, {}, &Announcement::peer);
    const Swap swap{peer, route_.takes(*call_, call_->send, peer) ? call_->send.bytes(peer) : 0,
                    found != call_->announced.end() && found->peer == peer ? found->bytes : 0};
    if (swap.bytes_out > 0 || swap.bytes_in > 0) return swap;
  }
  return {};
}

bool DirectSwap::advance(Swap& swap, int peer, std::byte* space) {
  const auto chunk_of = [&](std::size_t bytes) {
    return std::min(chunk_bytes_, bytes - std::min(bytes, swap.offset));
  };
  const std::span outgoing(space, chunk_of(swap.bytes_out));
  const std::span incoming(space + outgoing.size(), chunk_of(swap.bytes_in));
  if (!swap.sending && !swap.receiving) {
    if (!incoming.empty())
      swap.receiving = network_.receive(peer, MessageClass::direct, Message::of(incoming));
    if (outgoing.empty()) return true;
    call_->send.read(peer, swap.offset, outgoing);
    swap.sending = network_.send(peer, MessageClass::direct, Message::of(outgoing));
    call_->traffic[Protocol::direct] += outgoing.size();
    ++call_->traffic.messages;
    return true;
  }
  if (swap.sending && network_.test(*swap.sending)) swap.sending.reset();
  if (swap.receiving && network_.test(*swap.receiving)) swap.receiving.reset();
  if (swap.sending || swap.receiving) return false;

  call_->deliver(peer, swap.offset, incoming);
  swap.offset += chunk_bytes_;
  if (swap.offset >= std::max(swap.bytes_out, swap.bytes_in)) swap = {};
  return true;
}

}  // namespace carpool::runtime
