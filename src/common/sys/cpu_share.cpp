#include "common/sys/cpu_share.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <sstream>
#include <string>

#include "common/sys/small_file.h"
#include "common/text.h"

namespace carpool {
namespace {

namespace fs = std::filesystem;

// "max", -1 and a missing file all read as no quota.
double quota_cores(const fs::path& group, bool unified) {
  double allowed = 0;
  double period = 0;
  if (unified) {
    std::istringstream(read_small_file(group / "cpu.max")) >> allowed >> period;
  } else {
    std::istringstream(read_small_file(group / "cpu.cfs_quota_us")) >> allowed;
    std::istringstream(read_small_file(group / "cpu.cfs_period_us")) >> period;
  }
  return allowed > 0 && period > 0 ? allowed / period : 0;
}

struct TightestGroup {
  Quota quota;
  fs::path directory;
};

void tighten(TightestGroup& tightest, const fs::path& root, fs::path group, bool unified) {
  const Quota& quota = tightest.quota;
  for (;; group = group.parent_path()) {
    const double cores = quota_cores(root / group, unified);
    struct stat status {};
    if (cores > 0 && (quota.cores == 0 || cores < quota.cores) &&
        stat((root / group).c_str(), &status) == 0) {
      tightest = {{cores, status.st_ino}, root / group};
    }
    if (group.empty()) return;
  }
}

TightestGroup tightest_group(const fs::path& membership, const fs::path& mount) {
  TightestGroup tightest;
  std::istringstream lines(read_small_file(membership));
  for (std::string line; std::getline(lines, line);) {
    const auto fields = split(line, ':');
    if (fields.size() != 3) continue;
    const auto controllers = split(fields[1], ',');
    const fs::path group = fs::path(fields[2]).relative_path();
    if (fields[1].empty()) {
      tighten(tightest, mount, group, true);
    } else if (std::find(controllers.begin(), controllers.end(), "cpu") != controllers.end()) {
      tighten(tightest, mount / "cpu", group, false);
    }
  }
  return tightest;
}

}  // namespace

Quota read_quota(const fs::path& membership, const fs::path& mount) {
  return tightest_group(membership, mount).quota;
}

double throttled_seconds(const fs::path& membership, const fs::path& mount) {
  const TightestGroup group = tightest_group(membership, mount);
  if (group.quota.cores == 0) return 0;
  std::istringstream lines(read_small_file(group.directory / "cpu.stat"));
  std::string name;
  for (double value = 0; lines >> name >> value;) {
    if (name == "throttled_usec") return value * 1e-6;
    if (name == "throttled_time") return value * 1e-9;
  }
  return 0;
}

CpuShare own_cpu_share() {
  CpuShare share{{}, read_quota()};
  // The call fails on a machine with more processors than the set holds.
  if (sched_getaffinity(0, sizeof share.affinity, &share.affinity) != 0) {
    std::memset(&share.affinity, 0xff, sizeof share.affinity);
  }
  return share;
}

bool is_oversubscribed(const CpuShare& own, std::span<const CpuShare> all) {
  double load = 0;  // Each rank spreads one core's worth of load evenly over its mask.
  double on_quota = 0;
  for (const CpuShare& other : all) {
    cpu_set_t both;
    CPU_AND(&both, &own.affinity, &other.affinity);
    load += static_cast<double>(CPU_COUNT(&both)) / std::max(1, CPU_COUNT(&other.affinity));
    if (other.quota.group == own.quota.group) ++on_quota;
  }
  constexpr double kRounding = 1e-6;
  return load > CPU_COUNT(&own.affinity) + kRounding || (own.quota.cores > 0 && on_quota > own.quota.cores);
}

}  // namespace carpool
