#include "runtime/shm/oversubscription.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

namespace carpool::runtime {

TEST(OversubscriptionDetector, NoticesARivalThatAffinityDoesNotShow) {
  const CpuShare everywhere = own_cpu_share();
  cpu_set_t one_cpu{};
  CPU_SET(sched_getcpu(), &one_cpu);
  ASSERT_EQ(sched_setaffinity(0, sizeof one_cpu, &one_cpu), 0);
  std::atomic<bool> is_done = false;
  std::thread rival([&is_done] {
    while (!is_done) sched_yield();
  });

  OversubscriptionDetector detector(Cores::judged);
  EXPECT_FALSE(detector.shared());
  for (int yields = 0; yields < 100'000 && !detector.shared(); ++yields) detector.yield();
  EXPECT_TRUE(detector.shared());
  is_done = true;
  rival.join();
  sched_setaffinity(0, sizeof everywhere.affinity, &everywhere.affinity);
}

}  // namespace carpool::runtime
