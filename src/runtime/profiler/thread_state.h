// A thread that calls MPI: its clocks, the call it is in, and its cache of call paths.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>

#include "common/non_movable.h"
#include "common/sys/checked_descriptor.h"
#include "runtime/profiler/call_path_cache.h"

namespace carpool::runtime {

using Peers = std::array<std::int32_t, 4>;
constexpr Peers kNoPeers{kNoPeer, kNoPeer, kNoPeer, kNoPeer};

struct ThreadClocks {
  double time = 0;
  double outside_seconds = 0;
  double work_seconds = 0;
};

class ThreadState : NonMovable {
 public:
  // These four need the state lock.
  void join(double now, bool reads_queue_clock);
  void leave();
  pid_t id() const { return id_; }
  void describe(ThreadTotal& row, double now) const;

  CallPathCache& sites() { return sites_; }

  // Gives the time from which the call counts.
  double begin(double now, std::uint16_t site, std::uint64_t comm_id, const Peers& peers);
  // Needs the state lock.
  const ThreadClocks& end(double now, bool was_unsuccessful);
  // Needs it too. For polls that were made untimed since the last call. Gives the time at which they count as
  // ended.
  double add_untimed_polls(double now, std::uint32_t polls, double seconds_each);
  double last_end() const { return clocks_.time; }
  void check_queue(double now) { queued_since_last_read(now); }

  bool is_in_call() const { return began_.load(std::memory_order_relaxed) >= 0; }

  // A round is the time since the last synchronising call among at least as many ranks.
  ThreadClocks round_start(std::uint32_t members) const;
  void end_round(std::uint32_t members) { rounds_[std::bit_width(members)] = clocks_; }

 private:
  // Reading the kernel's count takes about 1 us. A wait for a core is longer than this, so each is
  // charged to the interval, inside or outside MPI, in which it fell.
  static constexpr double kSecondsBetweenReads = 500e-6;

  double queued_since_last_read(double now) {
    return now - last_queue_read_ < kSecondsBetweenReads ? 0 : read_queue_clock(now);
  }
  double read_queue_clock(double now);

  pid_t id_ = 0;
  CallPathCache sites_;

  CheckedDescriptor queue_clock_;
  double last_queue_read_ = 0;
  double queued_seconds_ = 0;

  double queued_in_gap_ = 0;

  double joined_ = 0;
  ThreadClocks clocks_;  // At the end of the last call.
  double polling_since_ = -1;
  std::array<ThreadClocks, 33> rounds_{};

  std::atomic<double> began_ = -1;
  std::atomic<double> gap_work_ = 0;
  std::atomic<std::uint16_t> site_ = kNoSite;
  std::atomic<std::uint64_t> comm_id_ = 0;
  std::array<std::atomic<std::int32_t>, Peers().size()> peers_{};
};

}  // namespace carpool::runtime
