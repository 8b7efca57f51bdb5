#include "runtime/engine/hierarchical/leader_level.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

LeaderLevel::LeaderLevel(const Layout& layout, int node, Network& network, std::size_t largest_message)
    : layout_(layout),
      node_(node),
      network_(network),
      doubling_(doubling_steps(node, layout.nodes())),
      node_starts_(layout.nodes() + 1),
      held_(largest_message),
      incoming_(largest_message),
      merged_(largest_message) {}

void LeaderLevel::start(CollectiveArgs& call, Pattern pattern) {
  call_ = &call;
  pattern_ = pattern;
  step_ = 0;
  if (pattern == Pattern::reduce_to_root)
    list_steps_to_root(node_, layout_.nodes(), layout_.node_of(call.root), to_root_);
  steps_ = pattern == Pattern::reduce_to_root ? to_root_ : doubling_;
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
  const int partner = pattern_ == Pattern::reduce_to_root ? collector_of(layout_, step.partner, call_->root)
                                                          : layout_.members(step.partner).front();
  if (travels(step.received, node_))
    receiving_ = network_.receive(partner, MessageClass::hierarchical, Message::of(incoming_.room()));
  if (!travels(step.sent, step.partner)) return;
  if (pattern_ == Pattern::gather)
    held_.write(call_->signature, is_refusal(call_->signature) ? std::span<std::byte>() : part(step.sent));
  sending_ = network_.send(partner, MessageClass::hierarchical, Message::of(held_.message()));
  ++call_->traffic.messages;
  call_->traffic[Protocol::bundle] += held_.header().bytes;
}

void LeaderLevel::take_in(const DoublingStep& step) {
  const Signature theirs = incoming_.header().signature;
  call_->signature = pattern_ == Pattern::broadcast ? theirs : merged(call_->signature, theirs);
  if (is_refusal(call_->signature)) {
    held_.prepare(call_->signature, 0);
  } else if (pattern_ == Pattern::gather) {
    const std::span<std::byte> own = part(step.received);
    std::ranges::copy(incoming_.payload().first(std::min(own.size(), incoming_.payload().size())),
                      own.begin());
  } else if (pattern_ == Pattern::broadcast || step.received.has(node_)) {
    std::swap(held_, incoming_);  // What already includes this node is the finished result.
  } else if (piece_ > 0) {
    merge_partials(step);
  }
}

void LeaderLevel::merge_partials(const DoublingStep& step) {
  const ReductionPlan* plan = call_->reduction_plan;
  const Merge& merge = plan != nullptr ? plan->of_steps[step_] : of_two_;
  const std::span<const std::byte> lower = (step.partner < node_ ? incoming_ : held_).payload();
  const std::span<const std::byte> upper = (step.partner < node_ ? held_ : incoming_).payload();
  const auto input = [&](std::size_t index) {
    const std::size_t offset = index * piece_;
    return offset < lower.size() ? &lower[offset] : &upper[offset - lower.size()];
  };
  merge.run(*call_->combiner, input, merged_.prepare(call_->signature, merge.outputs() * piece_),
            temporaries_);
  std::swap(held_, merged_);
}

bool LeaderLevel::travels(NodeRange range, int to_node) const {
  if (pattern_ != Pattern::broadcast) return !range.is_empty();
  return carries_broadcast(range, to_node, layout_.node_of(call_->root));
}

std::span<std::byte> LeaderLevel::part(NodeRange range) const {
  return gathered_.subspan(node_starts_[range.first], node_starts_[range.end] - node_starts_[range.first]);
}

}  // namespace carpool::runtime
