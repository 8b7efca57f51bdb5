// A futex-based event count, by which the ranks of a node sleep and wake each other. A waiter names the event
// that it needs, so that it is woken once, when it can finish, and not by each neighbour in turn. One system
// call wakes any number of waiters.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "common/units.h"

namespace carpool::runtime {

struct Event {
  // `room`: a send buffer has space. `post`: mailboxes are posted or read. `bundles`: a leader is done.
  // `slots` and `result` belong to the hierarchical collectives.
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
  EventCount(std::byte* shared, int node_size, int local_rank)
      : words_(reinterpret_cast<Words*>(shared)),
        awaited_(reinterpret_cast<Word*>(shared + sizeof(Words))),
        node_size_(node_size),
        local_rank_(local_rank) {}

  bool has_waiters() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with the one in prepare_wait.
    return words_->waiters.load(std::memory_order_acquire) != 0;
  }

  // Wakes the ranks that wait for this event, or for anything.
  void notify(Event event) {
    if (has_waiters()) wake(0, node_size_, event.code());
  }
  // These wake a rank whatever it waits for, because it has work to do for others.
  void notify_rank(int local_rank) {
    if (has_waiters()) wake(local_rank, local_rank + 1, kUnconditional);
  }
  void notify_all() {
    if (has_waiters()) wake(0, node_size_, kUnconditional);
  }

  // Between this and `sleep` the rank must check once more for work, so that no wake-up is lost.
  void prepare_wait(Event awaited_event);
  // False if the time ran out.
  bool sleep(std::chrono::nanoseconds at_most);
  void finish_wait();

 private:
  using Word = std::atomic<std::uint32_t>;
  struct Words {
    Word epoch;
    Word waiters;
  };
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kUnconditional = 0;

  void wake(int first_local_rank, int end_local_rank, std::uint32_t event);

  Words* words_;
  Word* awaited_;
  int node_size_;
  int local_rank_;
  std::uint32_t seen_epoch_ = 0;
};

}  // namespace carpool::runtime
