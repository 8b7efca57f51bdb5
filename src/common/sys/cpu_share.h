// What a process may use of the node's processors, by affinity and by cgroup quota.
#pragma once

#include <sched.h>

#include <cstdint>
#include <filesystem>
#include <span>

namespace carpool {

struct Quota {
  double cores = 0;         // Zero: there is none.
  std::uint64_t group = 0;  // Processes with the same group draw on the same quota.
};

struct CpuShare {
  cpu_set_t affinity;
  Quota quota;
};

// The tightest quota of this process's cgroup and its ancestors, under cgroup v1 or v2.
Quota read_quota(const std::filesystem::path& membership = "/proc/self/cgroup",
                 const std::filesystem::path& mount = "/sys/fs/cgroup");

// For how long that quota has held its processes back, summed over the processors.
double throttled_seconds(const std::filesystem::path& membership = "/proc/self/cgroup",
                         const std::filesystem::path& mount = "/sys/fs/cgroup");

CpuShare own_cpu_share();

// Whether a process with share `own` must queue for a core. `all` has every rank of the node, itself too.
bool is_oversubscribed(const CpuShare& own, std::span<const CpuShare> all);

}  // namespace carpool
