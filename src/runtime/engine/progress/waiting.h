#pragma once

#include <atomic>
#include <chrono>

#include "runtime/engine/progress/task.h"
#include "runtime/shm/oversubscription.h"

namespace carpool::runtime {

// Is told periodically for how long a task has made no progress.
class StallListener {
 public:
  virtual void note_stuck_for(std::chrono::nanoseconds time) = 0;

 protected:
  ~StallListener() = default;
};

struct WaitOptions {
  OversubscriptionDetector& cores;
  // Counts open RMA windows and pending calls. For each, other ranks may need this one to poll at any moment.
  const std::atomic<int>& reasons_to_poll;
  int own_reasons = 0;  // How many of those the task itself progresses.
  StallListener* stalls = nullptr;
};

// Runs a started task to its end, and keeps the MPI progressing meanwhile.
void run_to_end(Task& task, const WaitOptions& options);

}  // namespace carpool::runtime
