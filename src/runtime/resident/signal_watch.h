// Lets the recorder see the signals that end a job, while the program sees only its own actions.
#pragma once

#include "common/non_movable.h"
#include "runtime/resident/kernel_signals.h"

#pragma GCC visibility push(default)
namespace carpool::runtime {

struct SignalObserver {
  void (*before_handler)(int signal, void* context);
  SignalHandler in_place_of_default;
};

// Puts a handler before the program's action for each signal that commonly ends a job. Only if the program's
// own calls of sigaction and the like are made under a SignalWatchPause.
void watch_signals(const SignalObserver& observer);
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

}  // namespace carpool::runtime
#pragma GCC visibility pop
