#include "runtime/engine/alltoall/leader.h"

namespace carpool::runtime {

// Steps are counted on all channels, since this rank may lead others in a later call.
void Leader::start(CollectiveArgs& call, Schedule::Steps steps) {
  call_ = &call;
  steps_ = steps;
  states_.clear();
  const std::size_t channels = schedule_.channels.size();
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t on_channel = (steps.size() + channels - 1 - channel) / channels;
    if (schedule_.channels[channel].leader_local_rank(call.config) == group_.local_rank()) {
      states_.push_back({channel, earlier_steps_[channel], channel});
      steps_left_ += on_channel;
    }
    earlier_steps_[channel] += on_channel;
  }
}

bool Leader::advance() {
  bool moved = false;
  for (ChannelState& state : states_) {
    if (state.step < steps_.size()) moved |= advance(schedule_.channels[state.channel], state);
  }
  return moved;
}

bool Leader::advance(const Channel& channel, ChannelState& state) {
  if (!state.arrivals && channel.is_open(state.sequence)) state.arrivals = channel.all_arrived();
  if (!state.arrivals) return false;
  bool moved = !state.all_received && receive(channel, state, *state.arrivals);
  moved |= !state.all_sent && send(channel, state, *state.arrivals);
  if (!state.all_sent || !state.all_received) return moved;

  state = {state.channel, state.sequence + 1, state.step + schedule_.channels.size()};
  channel.open(state.sequence);
  --steps_left_;
  // Unless the channel has another step, packers are woken only once, when all this leader's steps are done.
  if (state.step < steps_.size()) {
    group_.events().notify_all();
  } else if (steps_left_ == 0) {
    group_.events().notify({Event::bundles, group_.local_rank()});
    group_.events().notify({Event::room});
  }
  return true;
}

bool Leader::send(const Channel& channel, ChannelState& state, const Channel::Arrivals& arrivals) {
  if (state.sending) {
    if (!network_.test(*state.sending)) return false;
    state.sending.reset();
    state.all_sent = state.sending_last;
    if (!state.all_sent) {
      channel.clear_send_buffer();
      group_.events().notify({Event::room});
    }
    return true;
  }
  state.all_sent = arrivals.senders == 0 && call_->are_equal;
  if (state.all_sent) return true;

  const std::optional<Channel::Fragment> fragment = channel.ready_fragment(arrivals);
  if (!fragment) return false;
  const std::uint32_t bytes = fragment->record_bytes + static_cast<std::uint32_t>(sizeof(FragmentHeader));
  new (channel.send_buffer()) FragmentHeader{bytes, fragment->is_last ? 1U : 0U};
  state.sending = network_.send(peer_leader(state.step), MessageClass::bundle,
                                Message::of({channel.send_buffer(), bytes}));
  state.sending_last = fragment->is_last;
  ++call_->traffic.messages;
  return true;
}

bool Leader::receive(const Channel& channel, ChannelState& state, const Channel::Arrivals& arrivals) {
  if (arrivals.readers == 0) {
    state.all_received = true;
    return true;
  }
  if (!state.receiving) {
    if (!channel.receive_buffer_is_free()) return false;
    const Message space = Message::of({channel.receive_buffer(), schedule_.plan.fragment_bytes});
    state.receiving = network_.receive(peer_leader(state.step), MessageClass::bundle, space);
    return true;
  }
  if (!network_.test(*state.receiving)) return false;
  state.receiving.reset();
  state.all_received = reinterpret_cast<const FragmentHeader*>(channel.receive_buffer())->is_last != 0;
  channel.publish(state.sequence, state.fragments_received++, arrivals.readers);
  if (!state.all_received) group_.events().notify_all();
  return true;
}

}  // namespace carpool::runtime
