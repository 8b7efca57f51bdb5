#include "runtime/engine/hierarchical/leaders.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

void Relay::Frame::reserve(std::size_t bytes) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  if (!headers_) headers_ = std::make_unique_for_overwrite<Header[]>(2 + bytes / sizeof(Header));
}

void Relay::Frame::write(Signature signature, std::span<const std::byte> bytes) const {
  header() = {signature, static_cast<std::uint32_t>(bytes.size())};
  std::copy(bytes.begin(), bytes.end(), payload().begin());
}

Relay::Relay(const Layout& layout, int node, Network& network, std::size_t largest_board)
    : layout_(layout),
      node_(node),
      network_(network),
      largest_board_(largest_board),
      steps_(doubling_steps(node, layout.nodes())) {}

void Relay::start(const Round& round) {
  round_ = round;
  step_ = 0;
  if (is_done()) return;
  outgoing_.reserve(largest_board_);
  incoming_.reserve(largest_board_);
  if (is_broadcast()) incoming_.write(round.signature, round.board);
}

bool Relay::advance() {
  bool moved = false;
  while (!is_done()) {
    const DoublingStep& step = steps_[step_];
    if (!std::exchange(has_posted_, true)) {
      post(step);
      moved = true;
    }
    if (sending_ && network_.test(*sending_)) sending_.reset();
    if (receiving_ && network_.test(*receiving_)) receiving_.reset();
    if (sending_ || receiving_) break;
    if (travels(step.received, node_)) take_in(step);
    has_posted_ = false;
    ++step_;
    moved = true;
  }
  return moved;
}

void Relay::post(const DoublingStep& step) {
  const int far_leader = layout_.members(step.partner).front();
  if (travels(step.received, node_))
    receiving_ =
        network_.receive(far_leader, MessageClass::meeting, Message::of(incoming_.with(largest_board_)));
  if (!travels(step.sent, step.partner)) return;
  if (!is_broadcast())
    outgoing_.write(round_.signature,
                    is_refusal(round_.signature) ? std::span<std::byte>() : part(step.sent));
  const Frame& frame = is_broadcast() ? incoming_ : outgoing_;
  sending_ = network_.send(far_leader, MessageClass::meeting, Message::of(frame.with(frame.header().bytes)));
  ++round_.traffic->messages;
  (*round_.traffic)[Protocol::bundle] += frame.header().bytes;
}

bool Relay::travels(NodeRange range, int to_node) const {
  if (!is_broadcast()) return !range.is_empty();
  return carries_broadcast(range, to_node, layout_.node_of(round_.agenda.root));
}

std::span<std::byte> Relay::part(NodeRange range) const {
  if (round_.agenda.kind != Agenda::gather) return round_.board;
  const std::size_t start = round_.node_starts[range.first];
  return round_.board.subspan(start, round_.node_starts[range.end] - start);
}

// What already includes this node is the finished result.
bool Relay::is_combined(const DoublingStep& step) const {
  return round_.agenda.kind == Agenda::reduction && !step.received.has(node_);
}

void Relay::take_in(const DoublingStep& step) {
  const Signature theirs = incoming_.header().signature;
  round_.signature = is_broadcast() ? theirs : merged(round_.signature, theirs);
  if (is_broadcast() || is_refusal(round_.signature)) return;
  const std::span<std::byte> own = part(step.received);
  const std::span<std::byte> operand =
      incoming_.payload().first(std::min(own.size(), incoming_.payload().size()));
  if (is_combined(step) && step.partner < node_) return round_.agenda.combiner->combine(operand.data(), own);
  if (is_combined(step)) round_.agenda.combiner->combine(own.data(), operand);
  std::copy(operand.begin(), operand.end(), own.begin());
}

}  // namespace carpool::runtime
