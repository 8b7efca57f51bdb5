#include "runtime/engine/alltoall/forwarding.h"

#include <algorithm>

#include "runtime/engine/hierarchical/allreduce.h"

namespace carpool::runtime {

Forwarding::Forwarding(const TeamConfig& team_config, const Settings& settings, AlltoallTask& alltoall,
                       Hierarchy& hierarchy)
    : Task(alltoall.wait_context()),
      team_config_(team_config),
      alltoall_(alltoall),
      hierarchy_(hierarchy),
      network_(wait_context().network),
      in_flight_(settings.direct_in_flight),
      receive_limit_(Staging{settings.staging_bytes}.forwarded_messages()),
      grid_(*team_config.layout),
      own_row_(grid_.row_of_rank(team_config.rank())),
      transit_(*team_config.layout, grid_, own_row_) {
  for (std::size_t index = 0; const int receiver : transit_.receivers_of(team_config.rank())) {
    if (receiver != Grid::kNobody && receiver != team_config.rank()) sends_.push_back({receiver, index});
    ++index;
  }
  std::ranges::stable_sort(sends_, {}, [&](const Send& send) {
    return (grid_.row_of_rank(send.receiver) - own_row_ + grid_.rows()) % grid_.rows();
  });
  for (int row = 0; row < grid_.rows(); ++row) proxies_.push_back(grid_.proxy_for(team_config.rank(), row));
}

std::size_t Forwarding::slot_limit(const CollectiveArgs& call) const {
  return std::min(call.config.slot_limit, team_config_.schedule.slot_limit);
}

bool Forwarding::may_take(const CollectiveArgs& call) const {
  return slot_for(call.are_equal ? call.send.largest_block() : 1, call.are_equal) <= slot_limit(call);
}

void Forwarding::start(CollectiveArgs& call) {
  call_ = &call;
  if (call.are_equal) return start_with_largest(call.send.largest_block());
  stage_ = Stage::finding_largest;
  largest_block_ = static_cast<std::byte>(std::min(call_->send.largest_block(), kLargestSlot));
  CollectiveArgs& maximum = inner_call_.emplace(kAllreduce, largest_buffer_, largest_buffer_);
  maximum.combiner = &kMaximum<std::byte>;
  hierarchy_.start(maximum);
}

void Forwarding::start_with_largest(std::size_t largest_block) {
  const std::size_t slot = slot_for(largest_block, call_->are_equal);
  if (slot > slot_limit(*call_) || slot == 0) {
    stage_ = Stage::not_forwarded;
    return alltoall_.start(*call_);
  }
  stage_ = Stage::gathering;
  transit_.open(*call_, slot);
  CollectiveArgs& gathering = inner_call_.emplace(kAlltoall, transit_.outgoing(), transit_.incoming());
  gathering.config.leader_count = call_->config.leader_count;
  alltoall_.start(gathering, team_config_.schedule.row_steps);
}

// Every block has been read by now, so an in-place call may overwrite them.
void Forwarding::start_forwarding() {
  stage_ = Stage::forwarding;
  call_->traffic.is_forwarded = true;
  next_send_ = 0;
  next_step_ = 1;
  const std::size_t each = transit_.slot() * grid_.largest_size();
  receive_space_.resize(each * std::min(in_flight_, receive_limit_ / each));
  free_buffers_.clear();
  for (std::size_t offset = 0; offset < receive_space_.size(); offset += each)
    free_buffers_.push_back(&receive_space_[offset]);
  receive();
  send();
  transit_.deliver(grid_.ranks(own_row_), transit_.message(own_row_).data());
}

Progress Forwarding::advance() {
  if (stage_ == Stage::not_forwarded) return alltoall_.advance();
  if (stage_ != Stage::forwarding) {
    const Progress progress = stage_ == Stage::finding_largest ? hierarchy_.advance() : alltoall_.advance();
    if (progress != Progress::done) return progress;
    call_->traffic += inner_call_->traffic;
    call_->truncated |= inner_call_->truncated;
    if (stage_ == Stage::finding_largest) {
      start_with_largest(static_cast<std::size_t>(largest_block_));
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
  receive_space_ = std::vector<std::byte>();
  return Progress::done;
}

bool Forwarding::send() {
  const bool moved =
      std::erase_if(sending_, [this](Network::Request request) { return network_.test(request); }) > 0;
  for (; next_send_ < sends_.size() && sending_.size() < in_flight_; ++next_send_) {
    const std::span<std::byte> message = transit_.message(sends_[next_send_].index);
    sending_.push_back(
        network_.send(sends_[next_send_].receiver, MessageClass::direct, Message::of(message)));
    call_->traffic.count_direct(message.size());
  }
  return moved;
}

bool Forwarding::receive() {
  const auto is_delivered = [this](const Receive& posted) {
    if (!network_.test(posted.request)) return false;
    transit_.deliver(grid_.ranks(posted.row), posted.slots);
    free_buffers_.push_back(posted.slots);
    return true;
  };
  const bool moved = std::erase_if(receiving_, is_delivered) > 0;
  for (; next_step_ < grid_.rows() && !free_buffers_.empty(); ++next_step_) {
    const int row = (own_row_ - next_step_ + grid_.rows()) % grid_.rows();
    const std::span slots(free_buffers_.back(), transit_.slot() * grid_.size(row));
    free_buffers_.pop_back();
    receiving_.push_back(
        {network_.receive(proxies_[row], MessageClass::direct, Message::of(slots)), row, slots.data()});
  }
  return moved;
}

Event Forwarding::awaited_event() const {
  if (stage_ == Stage::forwarding) return {};
  return stage_ == Stage::finding_largest ? hierarchy_.awaited_event() : alltoall_.awaited_event();
}

}  // namespace carpool::runtime
