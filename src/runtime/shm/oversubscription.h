#pragma once

#include <atomic>
#include <span>

#include "common/settings.h"
#include "common/sys/cpu_share.h"

namespace carpool::runtime {

// Decides whether this process shares its core. Affinity and quota do not show other jobs, threads or
// containers, so it also watches whether anybody takes the core when a wait offers it.
class OversubscriptionDetector {
 public:
  explicit OversubscriptionDetector(Cores setting) : setting_(setting) {}

  bool shared() const {
    if (setting_ != Cores::judged) return setting_ == Cores::shared;
    return crowded_.load(std::memory_order_relaxed) || core_gets_taken_.load(std::memory_order_relaxed);
  }

  // At a set-up, while the other ranks are busy too. The first one also tries a round of yields.
  void consider(const CpuShare& own, std::span<const CpuShare> all);

  // Offers the core to whoever else can run.
  void yield();

 private:
  Cores setting_;
  std::atomic<bool> crowded_ = false;
  std::atomic<bool> core_gets_taken_ = false;
  std::atomic<bool> has_tried_ = false;
};

}  // namespace carpool::runtime
