// A lock or an atomic sum takes a twentieth of the quickest calls. A program that is in MPI on one thread at
// a time is spared them.
#pragma once

#include <atomic>
#include <mutex>

namespace carpool::runtime {

inline std::atomic<bool> calls_may_overlap = true;

inline std::unique_lock<std::mutex> lock_against_other_calls(std::mutex& mutex) {
  return calls_may_overlap.load(std::memory_order_relaxed) ? std::unique_lock(mutex)
                                                           : std::unique_lock(mutex, std::defer_lock);
}

template <typename Number>
void count_up(std::atomic<Number>& counter, std::type_identity_t<Number> amount) {
  if (amount == 0) return;
  if (calls_may_overlap.load(std::memory_order_relaxed)) {
    counter.fetch_add(amount, std::memory_order_relaxed);
  } else {
    counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }
}

}  // namespace carpool::runtime
