#include "runtime/engine/alltoall/direct.h"

#include <algorithm>

namespace carpool::runtime {

Direct::Direct(DirectRoute route, Network& network, std::size_t in_flight)
    : route_(route), network_(network), in_flight_(in_flight) {}

void Direct::start_sending(CollectiveArgs& call) {
  call_ = &call;
  sends_.next_step = 0;
  sends_.steps = route_.takes_any(call, call.send) ? route_.layout.ranks() : 0;
}

void Direct::start_receiving(CollectiveArgs& call) {
  const int ranks = route_.layout.ranks();
  const auto step_of = [&](const Announcement& block) { return (route_.rank + ranks - block.peer) % ranks; };
  std::sort(
      call.announced.begin(), call.announced.end(),
      [&](const Announcement& one, const Announcement& other) { return step_of(one) < step_of(other); });
  receives_.next_step = 0;
  receives_.steps = static_cast<int>(call.announced.size());
  std::size_t largest_dropped = 0;
  for (const auto& [peer, bytes] : call.announced) {
    if (bytes > call.receive.bytes(peer)) largest_dropped = std::max(largest_dropped, bytes);
  }
  if (largest_dropped != sink_.size()) sink_ = std::vector<std::byte>(largest_dropped);
}

template <typename Post>
bool Direct::advance(Window& window, const Post& post_step) {
  const auto has_ended = [this](const Transfer& transfer) {
    if (!network_.test(transfer.ticket)) return false;
    if (transfer.lender != nullptr) transfer.lender->release(transfer.peer, transfer.bytes);
    return true;
  };
  bool moved = std::erase_if(window.transfers, has_ended) > 0;
  while (window.next_step < window.steps && window.transfers.size() < in_flight_ &&
         post_step(window.next_step)) {
    ++window.next_step;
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
  const std::optional<Message> space = fits ? call_->receive.acquire(peer) : Message::of(sink_);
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
  call_->traffic[Protocol::direct] += call_->send.bytes(peer);
  ++call_->traffic.messages;
  return true;
}

bool Direct::advance() {
  const int ranks = route_.layout.ranks();
  const bool received = advance(receives_, [&](int step) { return post_receive(call_->announced[step]); });
  const bool sent = advance(sends_, [&](int step) { return post_send((route_.rank + step) % ranks); });
  return received || sent;
}

}  // namespace carpool::runtime
