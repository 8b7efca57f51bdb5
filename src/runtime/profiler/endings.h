// Has the scribe write a last record on a fatal signal or an exit, and lets the process end as it would have.
#pragma once

#include "common/non_movable.h"
#include "common/profile_format/records.h"

namespace carpool::runtime {

class Scribe;

void watch_exit(Scribe& scribe);

// Puts a handler before the program's action for each signal that commonly ends a job. Only if the program's
// own calls of sigaction and its kin are made under a WatchLifted.
void watch_signals();
void stop_watching_signals();

// The kernel has the program's own action meanwhile, so that the program sees and changes only that.
// Safe in a signal handler.
class WatchLifted : NonMovable {
 public:
  explicit WatchLifted(int signal);
  ~WatchLifted();

 private:
  int signal_ = 0;
};

// Does nothing unless this process is being recorded.
void record_ending(Ending ending, int code);

}  // namespace carpool::runtime
