#include "runtime/shm/event_count.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>

namespace carpool::runtime {
namespace {

// Seats that share a bit wake each other in vain, which does no harm.
std::uint32_t bit_of(int seat) { return 1U << (static_cast<unsigned>(seat) % 32U); }

// FUTEX_WAIT_BITSET takes a time of CLOCK_MONOTONIC, which is the steady clock.
timespec deadline_after(std::chrono::nanoseconds duration) {
  const std::chrono::nanoseconds time = std::chrono::steady_clock::now().time_since_epoch() + duration;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(time);
  return {seconds.count(), (time - seconds).count()};
}

}  // namespace

Bell::Bell(std::byte* shared, int seats, int own_seat)
    : words_(reinterpret_cast<Words*>(shared)),
      wishes_(reinterpret_cast<Word*>(shared + sizeof(Words))),
      seats_(seats),
      own_seat_(own_seat) {}

void Bell::lie_down(News wish) {
  rings_heard_ = words_->rings.load(std::memory_order_acquire);
  // Counted first, since whoever takes the wish counts it off.
  words_->sleepers.fetch_add(1, std::memory_order_release);
  wishes_[own_seat_].store(wish.code(), std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool Bell::sleep(std::chrono::nanoseconds at_most) {
  const timespec deadline = deadline_after(at_most);
  const long result = syscall(SYS_futex, &words_->rings, FUTEX_WAIT_BITSET, rings_heard_, &deadline, nullptr,
                              bit_of(own_seat_));
  // A signal counts as time running out, or a fast timer would keep the caller from ever polling.
  return result == 0 || errno == EAGAIN;
}

void Bell::get_up() {
  if (wishes_[own_seat_].exchange(kAwake, std::memory_order_acquire) != kAwake) {
    words_->sleepers.fetch_sub(1, std::memory_order_relaxed);
  }
}

void Bell::wake(int first_seat, int end_seat, std::uint32_t news) {
  std::uint32_t bits = 0;
  for (int seat = first_seat; seat < end_seat; ++seat) {
    const std::uint32_t wish = wishes_[seat].load(std::memory_order_relaxed);
    const bool concerned = news == kEveryWish || wish == news || wish == News{}.code();
    if (wish == kAwake || !concerned || seat == own_seat_) continue;
    if (wishes_[seat].exchange(kAwake, std::memory_order_acq_rel) == kAwake) continue;
    words_->sleepers.fetch_sub(1, std::memory_order_relaxed);
    bits |= bit_of(seat);
  }
  if (bits == 0) return;
  words_->rings.fetch_add(1, std::memory_order_release);
  syscall(SYS_futex, &words_->rings, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, bits);
}

}  // namespace carpool::runtime
