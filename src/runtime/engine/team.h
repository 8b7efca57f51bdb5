#pragma once

#include <optional>

#include "runtime/engine/alltoall/alltoall.h"
#include "runtime/engine/alltoall/forwarding.h"
#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

// One rank's algorithms on one communicator. They run one call at a time, in the same order on all ranks.
class Team {
 public:
  Team(const TeamConfig& config, const Settings& settings, Network& network)
      : entered_(config.group->control(config.group->local_rank()).entered),
        alltoall_(config, settings, network),
        hierarchy_(config, network) {
    if (config.schedule.slot_limit > 0) forwarding_.emplace(config, settings, alltoall_, hierarchy_);
  }

  const Task::WaitContext& wait_context() const { return alltoall_.wait_context(); }

  // The one way to start a call. A blocking call then waits for the task, and the others are queued.
  Task& start(CollectiveArgs& call) {
    entered_.store(++calls_, std::memory_order_relaxed);
    if (call.algorithm->is_hierarchical()) {
      hierarchy_.start(call);
      return hierarchy_;
    }
    if (forwarding_ && forwarding_->may_take(call)) {
      forwarding_->start(call);
      return *forwarding_;
    }
    alltoall_.start(call);
    return alltoall_;
  }

 private:
  std::atomic<std::uint64_t>& entered_;
  std::uint64_t calls_ = 0;
  AlltoallTask alltoall_;
  Hierarchy hierarchy_;
  std::optional<Forwarding> forwarding_;
};

}  // namespace carpool::runtime
