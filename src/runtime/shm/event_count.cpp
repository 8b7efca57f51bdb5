#include "runtime/shm/event_count.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>

namespace carpool::runtime {
namespace {

// Ranks that share a bit get spurious wake-ups, which do no harm.
std::uint32_t bit_of(int local_rank) { return 1U << (static_cast<unsigned>(local_rank) % 32U); }

// FUTEX_WAIT_BITSET takes a time of CLOCK_MONOTONIC, which is the steady clock.
timespec deadline_after(std::chrono::nanoseconds duration) {
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch() + duration;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(time);
  return {seconds.count(), (time - seconds).count()};
}

}  // namespace

void EventCount::prepare_wait(Event awaited_event) {
  seen_epoch_ = words_->epoch.load(std::memory_order_acquire);
  // Incremented first, since the rank that clears the awaited event decrements it.
  words_->waiters.fetch_add(1, std::memory_order_release);
  awaited_[local_rank_].store(awaited_event.code(), std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool EventCount::sleep(std::chrono::nanoseconds at_most) {
  const timespec deadline = deadline_after(at_most);
  const long result = syscall(SYS_futex, &words_->epoch, FUTEX_WAIT_BITSET, seen_epoch_, &deadline, nullptr,
                              bit_of(local_rank_));
  // A signal counts as time running out, or a fast timer would keep the caller from ever polling.
  return result == 0 || errno == EAGAIN;
}

void EventCount::finish_wait() {
  if (awaited_[local_rank_].exchange(kAwake, std::memory_order_acquire) != kAwake) {
    words_->waiters.fetch_sub(1, std::memory_order_relaxed);
  }
}

void EventCount::wake(int first_local_rank, int end_local_rank, std::uint32_t event) {
  std::uint32_t bits = 0;
  for (int local_rank = first_local_rank; local_rank < end_local_rank; ++local_rank) {
    const std::uint32_t awaited_event = awaited_[local_rank].load(std::memory_order_relaxed);
    const bool matches = event == kUnconditional || awaited_event == event || awaited_event == Event{}.code();
    if (awaited_event == kAwake || !matches || local_rank == local_rank_) continue;
    if (awaited_[local_rank].exchange(kAwake, std::memory_order_acq_rel) == kAwake) continue;
    words_->waiters.fetch_sub(1, std::memory_order_relaxed);
    bits |= bit_of(local_rank);
  }
  if (bits == 0) return;
  words_->epoch.fetch_add(1, std::memory_order_release);
  syscall(SYS_futex, &words_->epoch, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, bits);
}

}  // namespace carpool::runtime
