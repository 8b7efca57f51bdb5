// A thread that calls MPI: its clocks, the call it is in, and the sites it knows.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>

#include "common/non_movable.h"
#include "common/sys/checked_descriptor.h"
#include "runtime/profiler/site_finder.h"

namespace carpool::runtime {

using Peers = std::array<std::int32_t, 4>;
constexpr Peers kNoPeers{kNoPeer, kNoPeer, kNoPeer, kNoPeer};

struct ThreadClocks {
  double time = 0;
  double outside_seconds = 0;
  double work_seconds = 0;
};

class Caller : NonMovable {
 public:
  // These four need the books' lock.
  void join(double now, bool reads_queue_clock);
  void leave();
  pid_t thread() const { return thread_; }
  void describe(ThreadTotal& row, double now) const;

  SiteFinder& sites() { return sites_; }

  // Gives the time from which the call counts.
  double begin(double now, std::uint16_t site, std::uint64_t circle, const Peers& peers);
  // Needs the books' lock.
  const ThreadClocks& end(double now, bool was_fruitless);
  // Needs it too. For polls that were made untimed since the last call. Gives the time at which they count as
  // ended.
  double pass_polls(double now, std::uint32_t polls, double seconds_each);
  double last_end() const { return clocks_.time; }
  void watch_queue(double now) { queued_since_last_look(now); }

  bool is_in_call() const { return began_.load(std::memory_order_relaxed) >= 0; }

  // A round is the time since the last synchronising call among at least as many ranks.
  ThreadClocks round_start(std::uint32_t members) const;
  void end_round(std::uint32_t members) { rounds_[std::bit_width(members)] = clocks_; }

 private:
  // A look at the kernel's count takes about 1 us. A turn off the core is longer than this, so each is
  // charged to the stretch, inside or outside MPI, in which it fell.
  static constexpr double kSecondsBetweenLooks = 500e-6;

  double queued_since_last_look(double now) {
    return now - last_look_ < kSecondsBetweenLooks ? 0 : look_at_queue(now);
  }
  double look_at_queue(double now);

  pid_t thread_ = 0;
  SiteFinder sites_;

  CheckedDescriptor queue_clock_;
  double last_look_ = 0;
  double queued_seconds_ = 0;

  double queued_in_gap_ = 0;

  double joined_ = 0;
  ThreadClocks clocks_;  // At the end of the last call.
  double polling_since_ = -1;
  std::array<ThreadClocks, 33> rounds_{};

  std::atomic<double> began_ = -1;
  std::atomic<double> gap_work_ = 0;
  std::atomic<std::uint16_t> site_ = kNoSite;
  std::atomic<std::uint64_t> circle_ = 0;
  std::array<std::atomic<std::int32_t>, Peers().size()> peers_{};
};

}  // namespace carpool::runtime
