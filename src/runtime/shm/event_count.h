// How the ranks of a node sleep and wake each other. A sleeper says what it waits for, so that it is woken
// once, when it can finish, and not by each neighbour in turn. One system call wakes any number of them.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "common/units.h"

namespace carpool::runtime {

// A sleeper's wish, or the news that a ring brings.
struct News {
  enum Kind : std::uint8_t { anything = 1, room, post, bundles, notes, board };

  Kind kind = anything;
  int from_seat = 0;

  std::uint32_t code() const { return static_cast<std::uint32_t>(from_seat) << 8U | kind; }
};

class Bell {
 public:
  static constexpr std::size_t bytes_for(int seats) {
    return round_up(sizeof(Words) + sizeof(Word) * static_cast<std::size_t>(seats), kCacheLine);
  }

  // `shared` starts as zeros.
  Bell(std::byte* shared, int seats, int own_seat);

  bool anybody_sleeps() const {
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with the one in lie_down.
    return words_->sleepers.load(std::memory_order_acquire) != 0;
  }

  // Wakes those who wished for this news, or for anything.
  void announce(News news) {
    if (anybody_sleeps()) wake(0, seats_, news.code());
  }
  // These wake whatever the wish, because the sleeper has work to do for others.
  void call(int seat) {
    if (anybody_sleeps()) wake(seat, seat + 1, kEveryWish);
  }
  void call_everybody() {
    if (anybody_sleeps()) wake(0, seats_, kEveryWish);
  }

  // Between lying down and sleeping the rank looks once more for work, so that no ring is lost.
  void lie_down(News wish);
  // False if the time ran out.
  bool sleep(std::chrono::nanoseconds at_most);
  void get_up();

 private:
  using Word = std::atomic<std::uint32_t>;
  struct Words {
    Word rings;
    Word sleepers;
  };
  static constexpr std::uint32_t kAwake = 0;
  static constexpr std::uint32_t kEveryWish = 0;

  void wake(int first_seat, int end_seat, std::uint32_t news);

  Words* words_;
  Word* wishes_;
  int seats_;
  int own_seat_;
  std::uint32_t rings_heard_ = 0;
};

}  // namespace carpool::runtime
