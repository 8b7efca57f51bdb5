#include "common/sys/cpu_share.h"

#include <gtest/gtest.h>

#include <vector>

#include "support/scratch.h"

namespace carpool {
namespace {

CpuShare share_of(std::initializer_list<int> cpus, Quota quota = {}) {
  CpuShare share{{}, quota};
  for (const int cpu : cpus) CPU_SET(cpu, &share.affinity);
  return share;
}

bool first_is_oversubscribed(const std::vector<CpuShare>& all) { return is_oversubscribed(all.front(), all); }

}  // namespace

TEST(CpuShare, IsOversubscribedByAffinity) {
  EXPECT_FALSE(first_is_oversubscribed({share_of({0}), share_of({1})}));
  EXPECT_FALSE(first_is_oversubscribed(std::vector(3, share_of({0, 1, 2}))));
  EXPECT_TRUE(first_is_oversubscribed(std::vector(4, share_of({0, 1, 2}))));
  EXPECT_TRUE(first_is_oversubscribed({share_of({0}), share_of({0}), share_of({1, 2, 3})}));
  EXPECT_FALSE(first_is_oversubscribed({share_of({1, 2, 3}), share_of({0}), share_of({0})}));
}

TEST(CpuShare, IsOversubscribedByAQuotaThatRanksShare) {
  EXPECT_TRUE(first_is_oversubscribed({share_of({0}, {1.5, 7}), share_of({1}, {1.5, 7})}));
  EXPECT_FALSE(first_is_oversubscribed({share_of({0}, {1, 7}), share_of({1}, {1, 8})}));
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

}  // namespace carpool
