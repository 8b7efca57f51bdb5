#include "runtime/shm/event_count.h"

#include <gtest/gtest.h>

#include <array>

namespace carpool {

using namespace runtime;

class BellTest : public ::testing::Test {
 protected:
  // A ring between lying down and sleeping must not be lost, so one thread can play both parts.
  template <typename Ring>
  bool wakes(Event awaited_event, const Ring& ring) {
    sleeper.prepare_wait(awaited_event);
    ring();
    const bool was_woken = sleeper.sleep(std::chrono::milliseconds(1));
    sleeper.finish_wait();
    return was_woken;
  }

  alignas(kCacheLine) std::array<std::byte, EventCount::bytes_for(3)> shared{};
  EventCount ringer{shared.data(), 3, 0};
  EventCount sleeper{shared.data(), 3, 1};
};

TEST_F(BellTest, WakesOnlyForTheNewsThatWasWishedFor) {
  EXPECT_TRUE(wakes({Event::post, 0}, [&] { ringer.notify({Event::post, 0}); }));
  EXPECT_FALSE(wakes({Event::post, 2}, [&] { ringer.notify({Event::post, 0}); }));
  EXPECT_FALSE(wakes({Event::bundles, 0}, [&] { ringer.notify({Event::post, 0}); }));
  EXPECT_TRUE(wakes({Event::anything}, [&] { ringer.notify({Event::room}); }));
}

TEST_F(BellTest, WakesARankThatIsCalledByName) {
  EXPECT_TRUE(wakes({Event::room}, [&] { ringer.notify_rank(1); }));
  EXPECT_FALSE(wakes({Event::room}, [&] { ringer.notify_rank(2); }));
  EXPECT_TRUE(wakes({Event::room}, [&] { ringer.notify_all(); }));
}

}  // namespace carpool
