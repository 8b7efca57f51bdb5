#pragma once

#include <atomic>
#include <span>

#include "common/settings.h"
#include "common/sys/cpu_share.h"

namespace carpool::runtime {

// Detects whether this process shares its core. Affinity and quota do not show other jobs, threads or
// containers, so it also samples whether a yield leads to a context switch.
class OversubscriptionDetector {
 public:
  explicit OversubscriptionDetector(Cores setting) : setting_(setting) {}

  bool shared() const {
    if (setting_ != Cores::judged) return setting_ == Cores::shared;
    return too_few_cores_.load(std::memory_order_relaxed) || yields_switch_.load(std::memory_order_relaxed);
  }

  // Called at each set-up, while the other ranks are busy too. The first call also samples a few yields.
  void consider(const CpuShare& own, std::span<const CpuShare> all);

  void yield();
  // For a thread that is waiting, but may not be yielding.
  void sample();

 private:
  Cores setting_;
  std::atomic<bool> too_few_cores_ = false;
  std::atomic<bool> yields_switch_ = false;
  std::atomic<bool> has_sampled_ = false;
};

}  // namespace carpool::runtime
