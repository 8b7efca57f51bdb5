#include "runtime/shm/event_count.h"

#include <gtest/gtest.h>

#include <array>

namespace carpool {

using namespace runtime;

class EventCountTest : public ::testing::Test {
 protected:
  // A notification between prepare_wait and sleep must not be lost, so one thread can play both parts.
  template <typename Notify>
  bool wakes(Event awaited_event, const Notify& notify) {
    waiter.prepare_wait(awaited_event);
    notify();
    const bool was_woken = waiter.sleep(std::chrono::milliseconds(1));
    waiter.finish_wait();
    return was_woken;
  }

  alignas(kCacheLine) std::array<std::byte, EventCount::bytes_for(3)> shared{};
  EventCount notifier{shared.data(), 3, 0};
  EventCount waiter{shared.data(), 3, 1};
};

TEST_F(EventCountTest, WakesOnlyForTheAwaitedEvent) {
  EXPECT_TRUE(wakes({Event::post, 0}, [&] { notifier.notify({Event::post, 0}); }));
  EXPECT_FALSE(wakes({Event::post, 2}, [&] { notifier.notify({Event::post, 0}); }));
  EXPECT_FALSE(wakes({Event::bundles, 0}, [&] { notifier.notify({Event::post, 0}); }));
  EXPECT_TRUE(wakes({Event::anything}, [&] { notifier.notify({Event::room}); }));
}

TEST_F(EventCountTest, WakesANamedRankWhateverItAwaits) {
  EXPECT_TRUE(wakes({Event::room}, [&] { notifier.notify_rank(1); }));
  EXPECT_FALSE(wakes({Event::room}, [&] { notifier.notify_rank(2); }));
  EXPECT_TRUE(wakes({Event::room}, [&] { notifier.notify_all(); }));
}

}  // namespace carpool
