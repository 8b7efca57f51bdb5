#include "runtime/shm/oversubscription.h"

#include <sched.h>
#include <sys/resource.h>

#include "runtime/resident/thread_storage.h"

namespace carpool::runtime {
namespace {

// Counting a yield's context switches costs two system calls, so only some yields are sampled.
constexpr unsigned kYieldsPerSample = 16;
constexpr unsigned kSamplesPerDecision = 8;
constexpr unsigned kSwitchesWhenShared = 3;  // A passing kernel thread causes one or two.

struct YieldSamples {
  unsigned yields = 0;
  unsigned sampled = 0;
  unsigned switched = 0;
};

YieldSamples& yield_samples() { return per_thread<YieldSamples, ThreadSlot::yield_samples>(); }

// The kernel counts a yield that gives the core away as an involuntary context switch.
long switches_of_thread() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

void sampled_yield(std::atomic<bool>& yields_switch) {
  const long before = switches_of_thread();
  sched_yield();
  if (switches_of_thread() != before) ++yield_samples().switched;
  if (++yield_samples().sampled < kSamplesPerDecision) return;
  yields_switch.store(yield_samples().switched >= kSwitchesWhenShared, std::memory_order_relaxed);
  yield_samples() = {};
}

}  // namespace

void OversubscriptionDetector::consider(const CpuShare& own, std::span<const CpuShare> all) {
  if (is_oversubscribed(own, all)) too_few_cores_ = true;
  if (setting_ != Cores::judged || too_few_cores_ || has_sampled_.exchange(true)) return;
  for (unsigned tried = 0; tried < kSamplesPerDecision; ++tried) sampled_yield(yields_switch_);
}

void OversubscriptionDetector::sample() {
  if (setting_ == Cores::judged && !too_few_cores_.load(std::memory_order_relaxed))
    sampled_yield(yields_switch_);
}

void OversubscriptionDetector::yield() {
  if (!too_few_cores_.load(std::memory_order_relaxed) && ++yield_samples().yields % kYieldsPerSample == 0) {
    sampled_yield(yields_switch_);
  } else {
    sched_yield();
  }
}

}  // namespace carpool::runtime
