#pragma once

#include <atomic>
#include <chrono>

#include "runtime/engine/progress/task.h"
#include "runtime/shm/oversubscription.h"

namespace carpool::runtime {

// Hears now and then how long a task has not moved.
class StallListener {
 public:
  virtual void note_stuck_for(std::chrono::nanoseconds time) = 0;

 protected:
  ~StallListener() = default;
};

struct WaitOptions {
  OversubscriptionDetector& cores;
  // Open windows and pending calls. For each, other ranks may need this one to poll at any moment.
  const std::atomic<int>& reasons_to_poll;
  int own_reasons = 0;  // Those that the task itself looks after.
  StallListener* stalls = nullptr;
};

// Runs a started task to its end, and keeps the network moving meanwhile.
void run_to_end(Task& task, const WaitOptions& room);

}  // namespace carpool::runtime
