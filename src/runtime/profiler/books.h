// What the program's threads write and the scribe reads.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "common/non_movable.h"
#include "common/sys/this_thread.h"
#include "runtime/profiler/caller.h"
#include "runtime/profiler/stores/call_ledger.h"
#include "runtime/profiler/stores/instance_pool.h"
#include "runtime/profiler/stores/step_tracks.h"
#include "runtime/profiler/unwind/sampler.h"

namespace carpool::runtime {

// Takes one atomic operation where a mutex takes two. It is held for a few nanoseconds, but for the scribe's
// copy.
class SpinLock {
 public:
  void lock() {
    // A sleep lasts some 60 us, so another of the program's threads is first given time to finish.
    for (int tries = 0; is_taken_.exchange(true, std::memory_order_acquire); ++tries) [[unlikely]] {
        if (tries > 200) sleep_microseconds(1);
      }
  }
  void unlock() { is_taken_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_taken_ = false;
};

// It is never destroyed, because other threads may be in MPI calls until the very end.
struct Books : NonMovable {
  // Null unless this process is being recorded.
  static inline std::atomic<Books*> open = nullptr;

  // The calling thread's, from its first call on.
  Caller& own_caller() { return caller_of_thread != nullptr ? *caller_of_thread : add_caller(); }

  std::atomic<std::uint64_t> unloads = 0;  // Grows when cached addresses may have changed their meaning.

  SpinLock mutex;  // For the rest.
  CallLedger calls;
  StepTracks tracks;
  InstancePool instances;
  std::deque<Caller> callers;

 private:
  Caller& add_caller();
  static void on_thread_end(void* books);

  static inline thread_local constinit Caller* caller_of_thread = nullptr;
};

// Holds the mutex on one of the program's threads. A fatal signal waits until it is free, or the scribe could
// not write the last record.
class BooksLock : NonMovable {
 public:
  explicit BooksLock(Books& books) : books_(books) {
    is_held.store(true, std::memory_order_relaxed);
    books_.mutex.lock();
  }
  ~BooksLock();

  // From a handler. True if the signal will be raised again when this thread lets go.
  static bool defers(int signal);
  static bool is_held_by_this_thread() { return is_held; }

 private:
  static inline thread_local constinit std::atomic<bool> is_held = false;
  static inline thread_local constinit std::atomic<int> deferred_signal = 0;

  Books& books_;
};

}  // namespace carpool::runtime
