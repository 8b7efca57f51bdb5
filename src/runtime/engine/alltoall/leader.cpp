#include "runtime/engine/alltoall/leader.h"

namespace carpool::runtime {

Leader::Leader(NodeGroup& group, const Schedule& schedule, Network& network)
    : group_(group), schedule_(schedule), network_(network), earlier_trips_(schedule.channels.size()) {}

// Another rank may have carried on these channels in the calls before.
void Leader::start(CollectiveArgs& call, Schedule::Trips trips) {
  call_ = &call;
  trips_ = trips;
  duties_.clear();
  const std::size_t channels = schedule_.channels.size();
  for (std::size_t channel = 0; channel < channels; ++channel) {
    const std::size_t on_channel = (trips.size() + channels - 1 - channel) / channels;
    if (schedule_.channels[channel].leader_local_rank(call.config) == group_.local_rank()) {
      duties_.push_back({channel, earlier_trips_[channel], channel});
      trips_left_ += on_channel;
    }
    earlier_trips_[channel] += on_channel;
  }
}

int Leader::far_leader(const Duty& duty) const {
  return trips_[duty.trip].far_leaders[call_->config.leader_count];
}

bool Leader::advance() {
  bool moved = false;
  for (Duty& duty : duties_) {
    if (duty.trip < trips_.size()) moved |= advance(schedule_.channels[duty.channel], duty);
  }
  return moved;
}

bool Leader::advance(const Channel& channel, Duty& duty) {
  if (!duty.roll && channel.is_open(duty.serial)) duty.roll = channel.full_roll();
  if (!duty.roll) return false;
  bool moved = !duty.all_received && receive(channel, duty, *duty.roll);
  moved |= !duty.all_sent && send(channel, duty, *duty.roll);
  if (!duty.all_sent || !duty.all_received) return moved;

  duty = {duty.channel, duty.serial + 1, duty.trip + schedule_.channels.size()};
  channel.open(duty.serial);
  --trips_left_;
  // Packers are woken once, when all is in and open for their next call, unless the channel is needed again.
  if (duty.trip < trips_.size()) {
    group_.events().notify_all();
  } else if (trips_left_ == 0) {
    group_.events().notify({Event::bundles, group_.local_rank()});
    group_.events().notify({Event::room});
  }
  return true;
}

bool Leader::send(const Channel& channel, Duty& duty, const Channel::Roll& roll) {
  if (duty.sending) {
    if (!network_.test(*duty.sending)) return false;
    duty.sending.reset();
    duty.all_sent = duty.sending_last;
    if (!duty.all_sent) {
      channel.empty_outgoing();
      group_.events().notify({Event::room});
    }
    return true;
  }
  duty.all_sent = roll.senders == 0 && call_->are_equal;
  if (duty.all_sent) return true;

  const std::optional<Channel::Departure> departure = channel.departure(roll);
  if (!departure) return false;
  const std::uint32_t bytes = departure->row_bytes + static_cast<std::uint32_t>(sizeof(FragmentHeader));
  new (channel.outgoing()) FragmentHeader{bytes, departure->is_last ? 1U : 0U};
  duty.sending =
      network_.send(far_leader(duty), MessageClass::bundle, Message::of({channel.outgoing(), bytes}));
  duty.sending_last = departure->is_last;
  ++call_->traffic.messages;
  return true;
}

bool Leader::receive(const Channel& channel, Duty& duty, const Channel::Roll& roll) {
  if (roll.readers == 0) {
    duty.all_received = true;
    return true;
  }
  if (!duty.receiving) {
    if (!channel.incoming_is_free()) return false;
    const Message space = Message::of({channel.incoming(), schedule_.plan.fragment_bytes});
    duty.receiving = network_.receive(far_leader(duty), MessageClass::bundle, space);
    return true;
  }
  if (!network_.test(*duty.receiving)) return false;
  duty.receiving.reset();
  duty.all_received = reinterpret_cast<const FragmentHeader*>(channel.incoming())->is_last != 0;
  channel.publish(duty.serial, duty.fragments_received++, roll.readers);
  if (!duty.all_received) group_.events().notify_all();
  return true;
}

}  // namespace carpool::runtime
