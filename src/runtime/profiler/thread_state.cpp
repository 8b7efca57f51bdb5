#include "runtime/profiler/thread_state.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "common/sys/this_thread.h"

namespace carpool::runtime {
namespace {

// A thread that polls again so soon, after a poll that found nothing, was only waiting.
constexpr double kIdleGapSeconds = 300e-9;
// Still waiting, for the purpose of a hang: loops that poll often sleep in between.
constexpr double kStillPollingSeconds = 1.5;

}  // namespace

void ThreadState::join(double now, bool reads_queue_clock) {
  id_ = own_thread_id();
  sites_.bind_to_thread();
  if (reads_queue_clock) queue_clock_ = CheckedDescriptor("/proc/thread-self/schedstat", O_RDONLY);
  read_queue_clock(now);
  joined_ = now;
  clocks_ = {now};
  rounds_.fill(clocks_);
  polling_since_ = -1;
  site_ = kNoSite;
}

void ThreadState::leave() {
  id_ = 0;
  began_ = -1;
  queue_clock_ = CheckedDescriptor();
}

double ThreadState::read_queue_clock(double now) {
  last_queue_read_ = now;
  std::array<char, 80> line{};
  if (!queue_clock_ || queue_clock_.read_at(0, std::span(line).first(line.size() - 1)) <= 0) return 0;
  char* after_cpu_time = nullptr;
  std::strtoull(line.data(), &after_cpu_time, 10);
  const double total = static_cast<double>(std::strtoull(after_cpu_time, nullptr, 10)) * 1e-9;
  return total - std::exchange(queued_seconds_, total);
}

double ThreadState::begin(double now, std::uint16_t site, std::uint64_t comm_id, const Peers& peers) {
  const double began = polling_since_ >= 0 && now - clocks_.time < kIdleGapSeconds ? clocks_.time : now;
  gap_work_.store(
      std::max(0.0, began - clocks_.time - queued_since_last_read(now) - std::exchange(queued_in_gap_, 0)),
      std::memory_order_relaxed);
  site_.store(site, std::memory_order_relaxed);
  comm_id_.store(comm_id, std::memory_order_relaxed);
  for (std::size_t index = 0; index < peers.size(); ++index)
    peers_[index].store(peers[index], std::memory_order_relaxed);
  began_.store(began, std::memory_order_release);
  return began;
}

double ThreadState::add_untimed_polls(double now, std::uint32_t polls, double seconds_each) {
  const double queued = queued_since_last_read(now);
  const double on_core = std::max(0.0, now - clocks_.time - queued);
  const bool was_idle = on_core < polls * (seconds_each + kIdleGapSeconds);
  queued_in_gap_ = was_idle ? 0 : queued;
  return clocks_.time = was_idle ? now : clocks_.time + polls * seconds_each;
}

const ThreadClocks& ThreadState::end(double now, bool was_unsuccessful) {
  const double began = began_.load(std::memory_order_relaxed);
  began_.store(-1, std::memory_order_relaxed);
  if (!was_unsuccessful) {
    polling_since_ = -1;
  } else if (polling_since_ < 0) {
    polling_since_ = began;
  }
  clocks_ = {now, clocks_.outside_seconds + began - clocks_.time,
             clocks_.work_seconds + gap_work_.load(std::memory_order_relaxed)};
  return clocks_;
}

ThreadClocks ThreadState::round_start(std::uint32_t members) const {
  return *std::max_element(rounds_.begin() + std::bit_width(members), rounds_.end(),
                           [](const ThreadClocks& a, const ThreadClocks& b) { return a.time < b.time; });
}

void ThreadState::describe(ThreadTotal& row, double now) const {
  const double began = began_.load(std::memory_order_acquire);
  const double open_gap = std::max(0.0, (began >= 0 ? began : now) - clocks_.time);
  const double outside = clocks_.outside_seconds + open_gap;
  row.role = ThreadRole::caller;
  row.mpi_seconds = std::max(0.0, now - joined_ - outside);
  row.work_seconds =
      clocks_.work_seconds + (began >= 0 ? gap_work_.load(std::memory_order_relaxed) : open_gap);
  row.call_began = polling_since_ >= 0 && open_gap < kStillPollingSeconds ? polling_since_ : began;
  row.site = site_;
  row.comm_id = comm_id_;
  std::copy(peers_.begin(), peers_.end(), row.peers.begin());
}

}  // namespace carpool::runtime
