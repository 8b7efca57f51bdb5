#include "runtime/engine/alltoall/direct.h"

#include <algorithm>

namespace carpool::runtime {

void Direct::start_sending(CollectiveArgs& call) {
  call_ = &call;
  sends_.next_step = 0;
  sends_.steps = route_.takes_any(call, call.send) ? route_.layout.ranks() : 0;
}

void Direct::start_receiving(CollectiveArgs& call) {
  const int ranks = route_.layout.ranks();
  std::ranges::sort(call.announced, {},
                    [&](const Announcement& block) { return (route_.rank + ranks - block.peer) % ranks; });
  receives_.next_step = 0;
  receives_.steps = static_cast<int>(call.announced.size());
  std::size_t largest_dropped = 0;
  for (const auto& [peer, bytes] : call.announced) {
    if (bytes > call.receive.bytes(peer)) largest_dropped = std::max(largest_dropped, bytes);
  }
  if (largest_dropped != discarded_.size()) discarded_ = std::vector<std::byte>(largest_dropped);
}

template <typename Post>
bool Direct::advance(Queue& queue, const Post& post_step) {
  const auto has_ended = [this](const Transfer& transfer) {
    if (!network_.test(transfer.request)) return false;
    if (transfer.owner != nullptr) transfer.owner->release(transfer.peer, transfer.bytes);
    return true;
  };
  bool moved = std::erase_if(queue.transfers, has_ended) > 0;
  while (queue.next_step < queue.steps && queue.transfers.size() < in_flight_ && post_step(queue.next_step)) {
    ++queue.next_step;
    moved = true;
  }
  return moved;
}

bool Direct::post_receive(const Announcement& block) {
  const auto [peer, bytes] = block;
  // A block that does not fit is received and dropped, because MPICH would raise the truncation on the
  // error handler of MPI_COMM_WORLD.
  const bool fits = bytes <= call_->receive.bytes(peer);
  if (!fits) call_->note_overflow(peer);
  const std::optional<Message> space = fits ? call_->receive.acquire(peer) : Message::of(discarded_);
  if (!space) return false;
  receives_.transfers.push_back(
      {network_.receive(peer, MessageClass::direct, *space), peer, bytes, fits ? &call_->receive : nullptr});
  return true;
}

bool Direct::post_send(int peer) {
  if (!route_.takes(*call_, call_->send, peer)) return true;
  const std::optional<Message> block = call_->send.acquire(peer);
  if (!block) return false;
  sends_.transfers.push_back(
      {network_.send(peer, MessageClass::direct, *block), peer, call_->send.bytes(peer), &call_->send});
  call_->traffic.count_direct(call_->send.bytes(peer));
  return true;
}

bool Direct::advance() {
  const int ranks = route_.layout.ranks();
  const bool received = advance(receives_, [&](int step) { return post_receive(call_->announced[step]); });
  const bool sent = advance(sends_, [&](int step) { return post_send((route_.rank + step) % ranks); });
  return received || sent;
}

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
  const bool any_busy = std::ranges::any_of(swaps_, [](const Swap& swap) { return swap.peer.has_value(); });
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
    call_->traffic.count_direct(outgoing.size());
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
