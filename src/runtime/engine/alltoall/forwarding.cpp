#include "runtime/engine/alltoall/forwarding.h"

#include <algorithm>

namespace carpool::runtime {

Forwarding::Forwarding(const TeamConfig& team_config, const Settings& settings, AlltoallTask& exchange,
                       Meeting& meeting)
    : Task(exchange.wait_context()),
      team_config_(team_config),
      exchange_(exchange),
      meeting_(meeting),
      network_(wait_context().network),
      in_flight_(settings.direct_in_flight),
      landing_bytes_(Staging{settings.staging_bytes}.forwarded_messages()),
      districts_(*team_config.layout),
      home_(districts_.of_rank(team_config.rank())),
      transit_(*team_config.layout, districts_, home_) {
  for (std::size_t round = 0; const int receiver : transit_.receivers_of(team_config.rank())) {
    if (receiver != Districts::kNobody && receiver != team_config.rank()) sends_.push_back({receiver, round});
    ++round;
  }
  const auto step_of = [&](const Send& send) {
    const int district = districts_.of_rank(send.receiver);
    return (district - home_ + districts_.count()) % districts_.count();
  };
  std::stable_sort(sends_.begin(), sends_.end(),
                   [&](const Send& one, const Send& other) { return step_of(one) < step_of(other); });
  for (int district = 0; district < districts_.count(); ++district)
    agents_.push_back(districts_.agent_for(team_config.rank(), district));
}

std::size_t Forwarding::slot_limit(const CollectiveArgs& call) const {
  return std::min(call.config.slot_limit, team_config_.schedule.slot_limit);
}

bool Forwarding::may_take(const CollectiveArgs& call) const {
  return slot_for(call.are_equal ? call.send.largest_block() : 1, call.are_equal) <= slot_limit(call);
}

void Forwarding::start(CollectiveArgs& call) {
  call_ = &call;
  if (call.are_equal) {
    start_moving(call.send.largest_block());
  } else {
    start_vote();
  }
}

void Forwarding::start_vote() {
  stage_ = Stage::voting;
  largest_block_ = static_cast<std::byte>(std::min(call_->send.largest_block(), kLargestSlot));
  meeting_.start({Agenda::reduction, 0, this}, inner_call_.emplace(ballot_, ballot_));
}

void Forwarding::combine(const std::byte* earlier, std::span<std::byte> later) const {
  later.front() = std::max(*earlier, later.front());
}

void Forwarding::start_moving(std::size_t largest_block) {
  const std::size_t slot = slot_for(largest_block, call_->are_equal);
  if (slot > slot_limit(*call_) || slot == 0) {
    stage_ = Stage::too_large;
    return exchange_.start(*call_);
  }
  stage_ = Stage::gathering;
  transit_.open(*call_, slot);
  CollectiveArgs& gathering = inner_call_.emplace(transit_.outgoing(), transit_.incoming());
  gathering.config.leader_count = call_->config.leader_count;
  exchange_.start(gathering, team_config_.schedule.district_trips);
}

// In place too, every block has been read by now.
void Forwarding::start_forwarding() {
  stage_ = Stage::forwarding;
  call_->traffic.is_forwarded = true;
  next_send_ = 0;
  next_step_ = 1;
  const std::size_t each = transit_.slot() * districts_.largest_size();
  landing_.resize(each * std::min(in_flight_, landing_bytes_ / each));
  free_landings_.clear();
  for (std::size_t offset = 0; offset < landing_.size(); offset += each)
    free_landings_.push_back(&landing_[offset]);
  receive();
  send();
  transit_.deliver(districts_.ranks(home_), transit_.row(home_).data());
}

void Forwarding::count_inner_call() {
  call_->traffic += inner_call_->traffic;
  call_->truncated |= inner_call_->truncated;
}

Progress Forwarding::advance() {
  if (stage_ == Stage::too_large) return exchange_.advance();
  if (stage_ != Stage::forwarding) {
    const Progress progress = stage_ == Stage::voting ? meeting_.advance() : exchange_.advance();
    if (progress != Progress::done) return progress;
    count_inner_call();
    if (stage_ == Stage::voting) {
      start_moving(static_cast<std::size_t>(largest_block_));
    } else {
      start_forwarding();
    }
    return Progress::moved;
  }
  bool moved = receive();
  moved |= send();
  if (!sending_.empty() || !receiving_.empty())
    return moved || network_.poll() ? Progress::moved : Progress::stuck;
  transit_.close();
  landing_ = std::vector<std::byte>();
  return Progress::done;
}

bool Forwarding::send() {
  const bool moved =
      std::erase_if(sending_, [this](Network::Request ticket) { return network_.test(ticket); }) > 0;
  for (; next_send_ < sends_.size() && sending_.size() < in_flight_; ++next_send_) {
    const std::span<std::byte> row = transit_.row(sends_[next_send_].round);
    sending_.push_back(network_.send(sends_[next_send_].receiver, MessageClass::direct, Message::of(row)));
    call_->traffic[Protocol::direct] += row.size();
    ++call_->traffic.messages;
  }
  return moved;
}

bool Forwarding::receive() {
  const auto is_delivered = [this](const Receipt& receipt) {
    if (!network_.test(receipt.ticket)) return false;
    transit_.deliver(districts_.ranks(receipt.district), receipt.slots);
    free_landings_.push_back(receipt.slots);
    return true;
  };
  const bool moved = std::erase_if(receiving_, is_delivered) > 0;
  for (; next_step_ < districts_.count() && !free_landings_.empty(); ++next_step_) {
    const int district = (home_ - next_step_ + districts_.count()) % districts_.count();
    const std::span slots(free_landings_.back(), transit_.slot() * districts_.size(district));
    free_landings_.pop_back();
    receiving_.push_back({network_.receive(agents_[district], MessageClass::direct, Message::of(slots)),
                          district, slots.data()});
  }
  return moved;
}

Event Forwarding::awaited_event() const {
  if (stage_ == Stage::forwarding) return {};
  return stage_ == Stage::voting ? meeting_.awaited_event() : exchange_.awaited_event();
}

}  // namespace carpool::runtime
