#include "common/sys/cpu_share.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

#include "runtime/shm/oversubscription.h"
#include "support/scratch.h"

namespace carpool {

using namespace runtime;
namespace {

CpuShare share_of(std::initializer_list<int> cpus, Quota quota = {}) {
  CpuShare share{{}, quota};
  for (const int cpu : cpus) CPU_SET(cpu, &share.affinity);
  return share;
}

bool first_is_crowded(const std::vector<CpuShare>& all) { return is_crowded(all.front(), all); }

}  // namespace

TEST(CpuShare, IsCrowdedByAffinity) {
  EXPECT_FALSE(first_is_crowded({share_of({0}), share_of({1})}));
  EXPECT_FALSE(first_is_crowded(std::vector(3, share_of({0, 1, 2}))));
  EXPECT_TRUE(first_is_crowded(std::vector(4, share_of({0, 1, 2}))));
  EXPECT_TRUE(first_is_crowded({share_of({0}), share_of({0}), share_of({1, 2, 3})}));
  EXPECT_FALSE(first_is_crowded({share_of({1, 2, 3}), share_of({0}), share_of({0})}));
}

TEST(CpuShare, IsCrowdedByAQuotaThatRanksShare) {
  EXPECT_TRUE(first_is_crowded({share_of({0}, {1.5, 7}), share_of({1}, {1.5, 7})}));
  EXPECT_FALSE(first_is_crowded({share_of({0}, {1, 7}), share_of({1}, {1, 8})}));
}

TEST(CpuShare, ReadsTheTightestQuotaOfEitherCgroupVersion) {
  const testing::ScratchDirectory root;
  root.write("job/cpu.max", "150000 100000\n");
  root.write("job/step/cpu.max", "max 100000\n");
  root.write("cpu/job/cpu.cfs_quota_us", "50000\n");
  root.write("cpu/job/cpu.cfs_period_us", "100000\n");
  root.write("cpu/cpu.cfs_quota_us", "-1\n");
  root.write("cpu/cpu.cfs_period_us", "100000\n");
  const auto cores_with = [&root](const std::string& membership) {
    root.write("membership", membership);
    return read_quota(root.path() / "membership", root.path()).cores;
  };
  EXPECT_EQ(cores_with("0::/job/step\n"), 1.5);
  root.write("job/cpu.stat", "nr_throttled 3\nthrottled_usec 2500000\n");
  EXPECT_DOUBLE_EQ(throttled_seconds(root.path() / "membership", root.path()), 2.5);
  EXPECT_EQ(cores_with("3:cpuset:/other\n2:cpu,cpuacct:/job\n0::/\n"), 0.5);
  root.write("cpu/job/cpu.stat", "nr_throttled 3\nthrottled_time 4000000000\n");
  EXPECT_DOUBLE_EQ(throttled_seconds(root.path() / "membership", root.path()), 4);
  EXPECT_EQ(cores_with("2:cpu:/\n"), 0);
}

TEST(OversubscriptionDetector, NoticesARivalThatAffinityDoesNotShow) {
  const CpuShare everywhere = own_cpu_share();
  const CpuShare one_cpu = share_of({sched_getcpu()});
  ASSERT_EQ(sched_setaffinity(0, sizeof one_cpu.affinity, &one_cpu.affinity), 0);
  std::atomic<bool> has_verdict = false;
  std::thread rival([&has_verdict] {
    while (!has_verdict) sched_yield();
  });

  OversubscriptionDetector judge(Cores::judged);
  EXPECT_FALSE(judge.shared());
  for (int turn = 0; turn < 100'000 && !judge.shared(); ++turn) judge.yield();
  EXPECT_TRUE(judge.shared());
  has_verdict = true;
  rival.join();
  sched_setaffinity(0, sizeof everywhere.affinity, &everywhere.affinity);
}

}  // namespace carpool
