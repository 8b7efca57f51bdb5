// Has the writer write a last record on a fatal signal or an exit, and lets the process end as it would have.
#pragma once

#include "common/non_movable.h"
#include "common/profile_format/records.h"

namespace carpool::runtime {

class Writer;

void watch_exit(Writer& writer);

// Puts a handler before the program's action for each signal that commonly ends a job. Only if the program's
// own calls of sigaction and the like are made under a SignalWatchPause.
void watch_signals();
void stop_watching_signals();

// The kernel has the program's own action meanwhile, so that the program sees and changes only that.
// Safe in a signal handler.
class SignalWatchPause : NonMovable {
 public:
  explicit SignalWatchPause(int signal);
  ~SignalWatchPause();

 private:
  int signal_ = 0;
};

// Does nothing unless this process is being recorded.
void record_ending(Ending ending, int code);

}  // namespace carpool::runtime
