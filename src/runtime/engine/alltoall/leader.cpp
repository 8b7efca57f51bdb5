#include "runtime/engine/alltoall/leader.h"

namespace carpool::runtime {

Carrier::Carrier(Team& team, const Timetable& timetable, Network& network)
    : team_(team), timetable_(timetable), network_(network), earlier_trips_(timetable.lanes.size()) {}

// Another rank may have carried on these lanes in the calls before.
void Carrier::start(Call& call, Timetable::Trips trips) {
  call_ = &call;
  trips_ = trips;
  duties_.clear();
  const std::size_t lanes = timetable_.lanes.size();
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    const std::size_t on_lane = (trips.size() + lanes - 1 - lane) / lanes;
    if (timetable_.lanes[lane].carrier_seat(call.variant) == team_.own_seat()) {
      duties_.push_back({lane, earlier_trips_[lane], lane});
      trips_left_ += on_lane;
    }
    earlier_trips_[lane] += on_lane;
  }
}

int Carrier::far_carrier(const Duty& duty) const {
  return trips_[duty.trip].far_carriers[call_->variant.staffing];
}

bool Carrier::advance() {
  bool moved = false;
  for (Duty& duty : duties_) {
    if (duty.trip < trips_.size()) moved |= advance(timetable_.lanes[duty.lane], duty);
  }
  return moved;
}

bool Carrier::advance(const Lane& lane, Duty& duty) {
  if (!duty.roll && lane.is_open(duty.serial)) duty.roll = lane.full_roll();
  if (!duty.roll) return false;
  bool moved = !duty.all_received && receive(lane, duty, *duty.roll);
  moved |= !duty.all_sent && send(lane, duty, *duty.roll);
  if (!duty.all_sent || !duty.all_received) return moved;

  duty = {duty.lane, duty.serial + 1, duty.trip + timetable_.lanes.size()};
  lane.open(duty.serial);
  --trips_left_;
  // Riders are woken once, when all is in and open for their next call, unless the lane is needed again.
  if (duty.trip < trips_.size()) {
    team_.bell().call_everybody();
  } else if (trips_left_ == 0) {
    team_.bell().announce({News::bundles, team_.own_seat()});
    team_.bell().announce({News::room});
  }
  return true;
}

bool Carrier::send(const Lane& lane, Duty& duty, const Lane::Roll& roll) {
  if (duty.sending) {
    if (!network_.redeem(*duty.sending)) return false;
    duty.sending.reset();
    duty.all_sent = duty.sending_last;
    if (!duty.all_sent) {
      lane.empty_outgoing();
      team_.bell().announce({News::room});
    }
    return true;
  }
  duty.all_sent = roll.senders == 0 && call_->are_equal;
  if (duty.all_sent) return true;

  const std::optional<Lane::Departure> departure = lane.departure(roll);
  if (!departure) return false;
  const std::uint32_t bytes = departure->row_bytes + static_cast<std::uint32_t>(sizeof(FragmentHeader));
  new (lane.outgoing()) FragmentHeader{bytes, departure->is_last ? 1U : 0U};
  duty.sending = network_.send(far_carrier(duty), Channel::bundle, Message::of({lane.outgoing(), bytes}));
  duty.sending_last = departure->is_last;
  ++call_->traffic.messages;
  return true;
}

bool Carrier::receive(const Lane& lane, Duty& duty, const Lane::Roll& roll) {
  if (roll.readers == 0) {
    duty.all_received = true;
    return true;
  }
  if (!duty.receiving) {
    if (!lane.incoming_is_free()) return false;
    const Message space = Message::of({lane.incoming(), timetable_.plan.fragment_bytes});
    duty.receiving = network_.receive(far_carrier(duty), Channel::bundle, space);
    return true;
  }
  if (!network_.redeem(*duty.receiving)) return false;
  duty.receiving.reset();
  duty.all_received = reinterpret_cast<const FragmentHeader*>(lane.incoming())->is_last != 0;
  lane.publish(duty.serial, duty.fragments_received++, roll.readers);
  if (!duty.all_received) team_.bell().call_everybody();
  return true;
}

}  // namespace carpool::runtime
