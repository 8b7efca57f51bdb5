// How the ranks of a node sleep and wake each other. A sleeper says what it waits for, so that it is woken
// once, when it can finish, and not by each neighbour in turn. One system call wakes any number of them.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "common/units.h"

namespace carpool::runtime {

// A sleeper's awaited event, or the event that a ring brings.
struct Event {
  enum Kind : std::uint8_t { anything = 1, room, post, bundles, slots, result };

  Kind kind = anything;
  int from_local_rank = 0;

  std::uint32_t code() const { return static_cast<std::uint32_t>(from_local_rank) << 8U | kind; }
};

class EventCount {
 public:
  static constexpr std::size_t bytes_for(int node_size) {
    return round_up(sizeof(Words) + sizeof(Word) * static_cast<std::size_t>(node_size), kCacheLine);
  }

  // `shared` starts as zeros.
  EventCount(std::byte* shared, int node_size, int local_rank);

  bool has_waiters() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with the one in prepare_wait.
    return words_->sleepers.load(std::memory_order_acquire) != 0;
  }

  // Wakes those who wished for this event, or for anything.
  void notify(Event event) {
    if (has_waiters()) wake(0, node_size_, event.code());
  }
  // These wake whatever the awaited event, because the sleeper has work to do for others.
  void notify_rank(int local_rank) {
    if (has_waiters()) wake(local_rank, local_rank + 1, kEveryWish);
  }
  void notify_all() {
    if (has_waiters()) wake(0, node_size_, kEveryWish);
  }

  // Between lying down and sleeping the rank looks once more for work, so that no ring is lost.
  void prepare_wait(Event awaited_event);
  // False if the time ran out.
  bool sleep(std::chrono::nanoseconds at_most);
  void finish_wait();

 private:
  using Word = std::atomic<std::uint32_t>;
  struct Words {
    Word rings;
    Word sleepers;
  };
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kEveryWish = 0;

  void wake(int first_local_rank, int end_local_rank, std::uint32_t event);

  Words* words_;
  Word* wishes_;
  int node_size_;
  int local_rank_;
  std::uint32_t rings_heard_ = 0;
};

}  // namespace carpool::runtime
