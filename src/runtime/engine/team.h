#pragma once

#include <optional>

#include "runtime/engine/alltoall/alltoall.h"
#include "runtime/engine/alltoall/forwarding.h"
#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

// One rank's tasks on one agreement. One runs at a time.
class Fleet {
 public:
  Fleet(const Agreement& agreement, const Settings& settings, Network& network)
      : entered_(agreement.team->front(agreement.team->own_seat()).entered),
        exchange_(agreement, settings, network),
        meeting_(agreement, network) {
    if (agreement.timetable.slot_limit > 0) forwarding_.emplace(agreement, settings, exchange_, meeting_);
  }

  const Task::Ties& ties() const { return exchange_.ties(); }
  const Meeting& meeting() const { return meeting_; }

  Task& start_exchange(Call& call) {
    enter();
    if (forwarding_ && forwarding_->may_take(call)) {
      forwarding_->start(call);
      return *forwarding_;
    }
    exchange_.start(call);
    return exchange_;
  }

  Task& start_meeting(const Agenda& agenda, Call& call) {
    enter();
    meeting_.start(agenda, call);
    return meeting_;
  }

 private:
  void enter() { entered_.store(++calls_, std::memory_order_relaxed); }

  std::atomic<std::uint64_t>& entered_;
  std::uint64_t calls_ = 0;
  Exchange exchange_;
  Meeting meeting_;
  std::optional<Forwarding> forwarding_;
};

}  // namespace carpool::runtime
