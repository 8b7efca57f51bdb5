#include "runtime/shm/event_count.h"

#include <gtest/gtest.h>

#include <array>

namespace carpool {

using namespace runtime;

class BellTest : public ::testing::Test {
 protected:
  // A ring between lying down and sleeping must not be lost, so one thread can play both parts.
  template <typename Ring>
  bool wakes(News wish, const Ring& ring) {
    sleeper.lie_down(wish);
    ring();
    const bool was_woken = sleeper.sleep(std::chrono::milliseconds(1));
    sleeper.get_up();
    return was_woken;
  }

  alignas(kCacheLine) std::array<std::byte, Bell::bytes_for(3)> shared{};
  Bell ringer{shared.data(), 3, 0};
  Bell sleeper{shared.data(), 3, 1};
};

TEST_F(BellTest, WakesOnlyForTheNewsThatWasWishedFor) {
  EXPECT_TRUE(wakes({News::post, 0}, [&] { ringer.announce({News::post, 0}); }));
  EXPECT_FALSE(wakes({News::post, 2}, [&] { ringer.announce({News::post, 0}); }));
  EXPECT_FALSE(wakes({News::bundles, 0}, [&] { ringer.announce({News::post, 0}); }));
  EXPECT_TRUE(wakes({News::anything}, [&] { ringer.announce({News::room}); }));
}

TEST_F(BellTest, WakesARankThatIsCalledByName) {
  EXPECT_TRUE(wakes({News::room}, [&] { ringer.call(1); }));
  EXPECT_FALSE(wakes({News::room}, [&] { ringer.call(2); }));
  EXPECT_TRUE(wakes({News::room}, [&] { ringer.call_everybody(); }));
}

}  // namespace carpool
