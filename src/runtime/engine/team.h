#pragma once

#include <optional>

#include "runtime/engine/alltoall/alltoall.h"
#include "runtime/engine/alltoall/forwarding.h"
#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

// One rank's tasks on one team config. One runs at a time.
class Team {
 public:
  Team(const TeamConfig& team_config, const Settings& settings, Network& network)
      : entered_(team_config.group->control(team_config.group->local_rank()).entered),
        exchange_(team_config, settings, network),
        meeting_(team_config, network) {
    if (team_config.schedule.slot_limit > 0) forwarding_.emplace(team_config, settings, exchange_, meeting_);
  }

  const Task::WaitContext& wait_context() const { return exchange_.wait_context(); }
  const Meeting& meeting() const { return meeting_; }

  Task& start_exchange(CollectiveArgs& call) {
    enter();
    if (forwarding_ && forwarding_->may_take(call)) {
      forwarding_->start(call);
      return *forwarding_;
    }
    exchange_.start(call);
    return exchange_;
  }

  Task& start_meeting(const Agenda& agenda, CollectiveArgs& call) {
    enter();
    meeting_.start(agenda, call);
    return meeting_;
  }

 private:
  void enter() { entered_.store(++calls_, std::memory_order_relaxed); }

  std::atomic<std::uint64_t>& entered_;
  std::uint64_t calls_ = 0;
  AlltoallTask exchange_;
  Meeting meeting_;
  std::optional<Forwarding> forwarding_;
};

}  // namespace carpool::runtime
