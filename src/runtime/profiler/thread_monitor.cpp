#include "runtime/profiler/thread_monitor.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "common/format.h"
#include "common/sys/small_file.h"
#include "common/sys/this_thread.h"
#include "common/text.h"
#include "runtime/profiler/thread_state.h"

namespace carpool::runtime {
namespace {

std::string task_file(pid_t thread, std::string_view name) {
  return formatted("/proc/self/task/{}/{}", thread, name);
}

ThreadTotal blank_total(ThreadRole role) { return {{}, 0, 0, 0, 0, -1, 0, kNoPeers, kNoSite, role, 0, 0}; }

// Seconds on a core, and queueing for one.
std::pair<double, double> scheduler_clocks(pid_t thread) {
  double cpu_nanoseconds = 0;
  double queued_nanoseconds = 0;
  std::istringstream(read_small_file(task_file(thread, "schedstat"))) >> cpu_nanoseconds >>
      queued_nanoseconds;
  return {seconds_on(cpu_clock_of(thread)), queued_nanoseconds * 1e-9};
}

std::uint64_t blocked_signals(pid_t thread) {
  constexpr std::string_view kLabel = "SigBlk:";
  const std::string status = read_small_file(task_file(thread, "status"));
  const std::size_t at = status.find(kLabel);
  return at != std::string::npos ? std::strtoull(&status[at + kLabel.size()], nullptr, 16) : UINT64_MAX;
}

}  // namespace

ThreadIds thread_ids() {
  ThreadIds ids;
  for (const auto& task : list_directory("/proc/self/task"))
    ids.insert(static_cast<pid_t>(parse_count(task.filename().native())));
  return ids;
}

ThreadMonitor::ThreadMonitor(const ThreadIds& of_mpi, pid_t proxy, bool samples)
    : ended_(blank_total(ThreadRole::worker)), proxy_(proxy), samples_(samples) {
  std::string_view("(ended)").copy(ended_.name.data(), ended_.name.size());
  ended_.is_sampled = samples_ ? 1 : 0;
  for (const pid_t thread : thread_ids()) {
    if (thread == proxy_) continue;
    const auto [cpu, queued] = scheduler_clocks(thread);
    const ThreadRole role = of_mpi.contains(thread) ? ThreadRole::of_mpi : ThreadRole::worker;
    try_to_sample(thread, threads_[thread] = {blank_total(role), cpu, queued});
  }
}

// A thread that blocks the signal has gone around the C library, and may wait for it in the same way.
void ThreadMonitor::try_to_sample(pid_t thread, Thread& known) const {
  if (!samples_ || known.total.role == ThreadRole::of_mpi || blocks_sample_signal(blocked_signals(thread)))
    return;
  known.timer = std::make_unique<SampleTimer>(thread, known.cpu_at_start);
  if (!known.timer->is_running()) known.timer.reset();
  known.total.is_sampled = known.timer ? 1 : 0;
}

bool ThreadMonitor::may_sleep(pid_t thread, double seconds) {
  const auto found = threads_.find(thread);
  const double cpu = seconds_on(cpu_clock_of(thread));
  return found != threads_.end() && cpu - std::exchange(found->second.cpu_when_asked, cpu) < 0.97 * seconds;
}

bool ThreadMonitor::scan(bool is_full) {
  // The directory has a link for each thread, two for the recorder's own, and the usual two.
  if (struct stat tasks{};
      !is_full && stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == threads_.size() + 4)
    return false;
  ThreadIds ids = thread_ids();
  ids.erase(own_thread_id());
  ids.erase(proxy_);
  std::erase_if(threads_, [&](const auto& entry) {
    const ThreadTotal& total = entry.second.total;
    const bool has_ended = !ids.contains(entry.first);
    if (has_ended && total.role != ThreadRole::of_mpi) ended_.cpu_seconds += total.cpu_seconds;
    return has_ended;
  });
  const std::size_t count_before = threads_.size();
  for (const pid_t thread : ids) {
    Thread& known = threads_.try_emplace(thread, Thread{blank_total(ThreadRole::worker)}).first->second;
    // A new thread blocks all signals for a moment, so it gets more tries, ever more rarely.
    if (!known.timer && std::has_single_bit(static_cast<unsigned>(++known.scans)))
      try_to_sample(thread, known);
  }
  return threads_.size() > count_before;
}

void ThreadMonitor::assign_to_mpi(pid_t thread) {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  found->second.timer.reset();
  found->second.total.role = ThreadRole::of_mpi;
}

void ThreadMonitor::stop_sampling() {
  samples_ = false;
  for (auto& [thread, known] : threads_) known.timer.reset();
}

std::map<pid_t, ThreadTotal> ThreadMonitor::totals() {
  std::map<pid_t, ThreadTotal> totals;
  for (auto& [thread, known] : threads_) {
    ThreadTotal& total = known.total;
    const auto [cpu, queued] = scheduler_clocks(thread);
    total.cpu_seconds = std::max(total.cpu_seconds, cpu - known.cpu_at_start);
    total.queued_seconds = std::max(total.queued_seconds, queued - known.queued_at_start);
    total.name = {};
    trimmed(read_small_file(task_file(thread, "comm"))).copy(total.name.data(), total.name.size() - 1);
    totals[thread] = total;
  }
  return totals;
}

void ThreadMonitor::add_threads(RankRecord& record, const std::map<pid_t, ThreadTotal>& totals) const {
  constexpr std::size_t kMostRows = 256;
  for (const auto& [thread, total] : totals) record.threads.push_back(total);
  if (ended_.cpu_seconds > 0) record.threads.push_back(ended_);
  std::stable_sort(record.threads.begin(), record.threads.end(), [](const auto& a, const auto& b) {
    return std::tuple(a.role, b.mpi_seconds, b.cpu_seconds) <
           std::tuple(b.role, a.mpi_seconds, a.cpu_seconds);
  });
  record.threads.resize(std::min(record.threads.size(), kMostRows));
}

void ThreadMonitor::add_placement(RankRecord& record) {
  record.status.quota_cores = quota_.cores;
  record.status.quota_group = quota_.group;
  record.status.throttled_seconds = quota_.cores > 0 ? throttled_seconds() - throttled_at_start_ : 0;
  cpu_set_t all{};
  for (const auto& [thread, known] : threads_) {
    cpu_set_t own{};
    if (known.total.role != ThreadRole::of_mpi && sched_getaffinity(thread, sizeof own, &own) == 0)
      CPU_OR(&all, &all, &own);
  }
  for (std::uint32_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &all)) continue;
    const auto [core, is_new] = core_of_processor_.try_emplace(processor, processor);
    if (is_new) {
      const std::string path =
          formatted("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", processor);
      std::istringstream(read_small_file(path)) >> core->second;
    }
    record.processors.push_back({processor, core->second});
  }
}

}  // namespace carpool::runtime
