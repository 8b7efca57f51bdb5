#include "runtime/engine/hierarchical/leader_level.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

void LeaderLevel::Frame::reserve(std::size_t bytes) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  if (!headers_) headers_ = std::make_unique_for_overwrite<Header[]>(2 + bytes / sizeof(Header));
}

void LeaderLevel::Frame::write(Signature signature, std::span<const std::byte> bytes) const {
  header() = {signature, static_cast<std::uint32_t>(bytes.size())};
  std::ranges::copy(bytes, payload().begin());
}

LeaderLevel::LeaderLevel(const Layout& layout, int node, Network& network, std::size_t largest_message)
    : layout_(layout),
      node_(node),
      network_(network),
      largest_message_(largest_message),
      steps_(doubling_steps(node, layout.nodes())),
      node_starts_(layout.nodes() + 1) {}

void LeaderLevel::start(CollectiveArgs& call, Pattern pattern, std::span<std::byte> data) {
  call_ = &call;
  pattern_ = pattern;
  data_ = data;
  step_ = 0;
  if (steps_.empty()) return;
  outgoing_.reserve(largest_message_);
  incoming_.reserve(largest_message_);
}

Progress LeaderLevel::advance() {
  for (bool moved = false; step_ < steps_.size(); ++step_, moved = true) {
    const DoublingStep& step = steps_[step_];
    if (!std::exchange(has_posted_, true)) {
      post(step);
      moved = true;
    }
    if (sending_ && network_.test(*sending_)) sending_.reset();
    if (receiving_ && network_.test(*receiving_)) receiving_.reset();
    if (sending_ || receiving_) return moved || network_.poll() ? Progress::moved : Progress::stuck;
    if (travels(step.received, node_)) take_in(step);
    has_posted_ = false;
  }
  return Progress::done;
}

void LeaderLevel::post(const DoublingStep& step) {
  const int partner = layout_.members(step.partner).front();
  if (travels(step.received, node_))
    receiving_ =
        network_.receive(partner, MessageClass::hierarchical, Message::of(incoming_.with(largest_message_)));
  if (!travels(step.sent, step.partner)) return;
  const bool passes_on = pattern_ == Pattern::broadcast;
  if (!passes_on)
    outgoing_.write(call_->signature,
                    is_refusal(call_->signature) ? std::span<std::byte>() : part(step.sent));
  const Frame& frame = passes_on ? incoming_ : outgoing_;
  sending_ =
      network_.send(partner, MessageClass::hierarchical, Message::of(frame.with(frame.header().bytes)));
  ++call_->traffic.messages;
  call_->traffic[Protocol::bundle] += frame.header().bytes;
}

void LeaderLevel::take_in(const DoublingStep& step) {
  const Signature theirs = incoming_.header().signature;
  call_->signature = pattern_ == Pattern::broadcast ? theirs : merged(call_->signature, theirs);
  if (data_.empty() || is_refusal(call_->signature)) return;
  const std::span<std::byte> own = part(step.received);
  const std::span<std::byte> operand =
      incoming_.payload().first(std::min(own.size(), incoming_.payload().size()));
  // What already includes this node is the finished result.
  if (pattern_ == Pattern::reduce && !step.received.has(node_)) {
    if (step.partner < node_) return call_->combiner->combine(operand.data(), own);
    call_->combiner->combine(own.data(), operand);
  }
  std::ranges::copy(operand, own.begin());
}

bool LeaderLevel::travels(NodeRange range, int to_node) const {
  if (pattern_ != Pattern::broadcast) return !range.is_empty();
  return carries_broadcast(range, to_node, layout_.node_of(call_->root));
}

std::span<std::byte> LeaderLevel::part(NodeRange range) const {
  if (pattern_ != Pattern::gather) return data_;
  return data_.subspan(node_starts_[range.first], node_starts_[range.end] - node_starts_[range.first]);
}

}  // namespace carpool::runtime
