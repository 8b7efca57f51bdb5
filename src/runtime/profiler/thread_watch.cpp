#include "runtime/profiler/thread_watch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <utility>

#include "common/format.h"
#include "common/sys/small_file.h"
#include "common/sys/this_thread.h"
#include "common/text.h"
#include "runtime/profiler/caller.h"

namespace carpool::runtime {
namespace {

std::string task_file(pid_t thread, std::string_view name) {
  return formatted("/proc/self/task/{}/{}", thread, name);
}

ThreadTotal blank_total(ThreadRole role) { return {{}, 0, 0, 0, 0, -1, 0, kNoPeers, kNoSite, role, 0, 0}; }

struct SchedulerClocks {
  double cpu_seconds;
  double queued_seconds;
};

SchedulerClocks scheduler_clocks(pid_t thread) {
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
  std::error_code cause;
  for (std::filesystem::directory_iterator task("/proc/self/task", cause), end; task != end;
       task.increment(cause))
    ids.insert(static_cast<pid_t>(parse_count(task->path().filename().native())));
  return ids;
}

ThreadWatch::ThreadWatch(const ThreadIds& of_mpi, pid_t proxy, bool samples)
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
void ThreadWatch::try_to_sample(pid_t thread, Watched& watched) const {
  if (!samples_ || watched.total.role == ThreadRole::of_mpi || blocks_sample_signal(blocked_signals(thread)))
    return;
  watched.timer = std::make_unique<SampleTimer>(thread, watched.cpu_at_start);
  if (!watched.timer->is_running()) watched.timer.reset();
  watched.total.is_sampled = watched.timer ? 1 : 0;
}

bool ThreadWatch::may_sleep(pid_t thread, double seconds) {
  const auto found = threads_.find(thread);
  const double cpu = seconds_on(cpu_clock_of(thread));
  return found != threads_.end() && cpu - std::exchange(found->second.cpu_when_asked, cpu) < 0.97 * seconds;
}

bool ThreadWatch::look(Look how) {
  // The directory has a link for each thread, two for the recorder's own, and the usual two.
  if (struct stat tasks{};
      how == Look::glance && stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == threads_.size() + 4)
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
  const std::size_t known = threads_.size();
  for (const pid_t thread : ids) {
    Watched& watched = threads_.try_emplace(thread, Watched{blank_total(ThreadRole::worker)}).first->second;
    // A new thread blocks all signals for a moment, so it gets more tries, ever more rarely.
    if (!watched.timer && std::has_single_bit(static_cast<unsigned>(++watched.looks)))
      try_to_sample(thread, watched);
  }
  return threads_.size() > known;
}

void ThreadWatch::leave_alone(pid_t thread) {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  found->second.timer.reset();
  found->second.total.role = ThreadRole::of_mpi;
}

void ThreadWatch::stop_sampling() {
  samples_ = false;
  for (auto& [thread, watched] : threads_) watched.timer.reset();
}

std::map<pid_t, ThreadTotal> ThreadWatch::totals() {
  std::map<pid_t, ThreadTotal> totals;
  for (auto& [thread, watched] : threads_) {
    ThreadTotal& total = watched.total;
    const auto [cpu, queued] = scheduler_clocks(thread);
    total.cpu_seconds = std::max(total.cpu_seconds, cpu - watched.cpu_at_start);
    total.queued_seconds = std::max(total.queued_seconds, queued - watched.queued_at_start);
    total.name = {};
    trimmed(read_small_file(task_file(thread, "comm"))).copy(total.name.data(), total.name.size() - 1);
    totals[thread] = total;
  }
  return totals;
}

cpu_set_t ThreadWatch::affinity() const {
  cpu_set_t all{};
  for (const auto& [thread, watched] : threads_) {
    cpu_set_t own{};
    if (watched.total.role != ThreadRole::of_mpi && sched_getaffinity(thread, sizeof own, &own) == 0)
      CPU_OR(&all, &all, &own);
  }
  return all;
}

}  // namespace carpool::runtime
