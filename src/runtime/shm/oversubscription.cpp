#include "runtime/shm/oversubscription.h"

#include <sched.h>
#include <sys/resource.h>

namespace carpool::runtime {
namespace {

// Counting a yield's switches costs two system calls, so only one in so many is watched.
constexpr unsigned kYieldsForEachWatched = 16;
constexpr unsigned kWatchedForEachDecision = 8;
constexpr unsigned kTakenWhenShared = 3;  // A passing kernel thread takes one or two.

struct Watch {
  unsigned yields = 0;
  unsigned watched = 0;
  unsigned taken = 0;
};

thread_local Watch watch;

// The kernel counts a yield that gives the core away as an involuntary switch.
long switches_of_thread() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

void watched_yield(std::atomic<bool>& core_gets_taken) {
  const long before = switches_of_thread();
  sched_yield();
  if (switches_of_thread() != before) ++watch.taken;
  if (++watch.watched < kWatchedForEachDecision) return;
  core_gets_taken.store(watch.taken >= kTakenWhenShared, std::memory_order_relaxed);
  watch = {};
}

}  // namespace

void OversubscriptionDetector::consider(const CpuShare& own, std::span<const CpuShare> all) {
  if (is_crowded(own, all)) crowded_ = true;
  if (setting_ != Cores::judged || crowded_ || has_tried_.exchange(true)) return;
  for (unsigned tried = 0; tried < kWatchedForEachDecision; ++tried) watched_yield(core_gets_taken_);
}

void OversubscriptionDetector::yield() {
  if (!crowded_.load(std::memory_order_relaxed) && ++watch.yields % kYieldsForEachWatched == 0) {
    watched_yield(core_gets_taken_);
  } else {
    sched_yield();
  }
}

}  // namespace carpool::runtime
