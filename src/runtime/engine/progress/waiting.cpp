// A stuck rank with its own core spins, then yields, then sleeps. On a shared core it does not spin, and it
// sleeps at once when it waits for the network. Every sleep is capped, and followed by a poll.
#include "runtime/engine/progress/waiting.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <thread>

namespace carpool::runtime {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// About 20 us in all, several times what a neighbour that is not late needs.
constexpr unsigned kSpins = 512;
constexpr unsigned kSpinsForEachPoll = 128;
// Waking takes about 50 us, which is 2.5% of a wait this long.
constexpr auto kYieldOnOwnCore = 2ms;
// Each yield gives every other rank of the core a turn. One or two suffice unless somebody is late.
constexpr unsigned kYieldsOnSharedCore = 8;
constexpr unsigned kYieldsForEachPoll = 4;

// A late rank may be in many small calls that each need this one to poll, and nothing tells us so. After
// each sleep a rank therefore polls in a burst: for a sixth of its own core, or a fiftieth of a shared one.
constexpr auto kShortestSleep = 1ms;
constexpr auto kBurstOnOwnCore = 200us;
constexpr int kSleepForEachBurstOnSharedCore = 50;
// Bundles take milliseconds when nobody is late, and sixty sleepers that woke every 4 ms to poll TCP took a
// third of two cores. So on shared cores those sleep long, and poll only once until the wait is suspect.
constexpr auto kLongestSleep = 10ms;
constexpr auto kSuspectWaitForBundles = 25ms;

// A rank with transfers polls, since nothing would wake it. When they are long in coming it naps between
// bursts of polls, which costs little once the polls have data to move.
constexpr auto kPollWithoutNaps = 20ms;
constexpr unsigned kPollsForEachNap = 16;
constexpr auto kNap = 100us;

// A poll that takes more processor time than this has moved the program's own messages. An idle one takes
// under 2 us, or up to 30 us if the MPI yields in it.
constexpr auto kWorkingPollOnOwnCore = 10us;
constexpr auto kWorkingPollOnSharedCore = 100us;

// Short waits never read the clock for this, and the longest sleeps delay it by a sixth of a second.
constexpr unsigned kTurnsForEachStallCheck = 16;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// One stretch of being stuck.
class Wait {
 public:
  Wait(Task& task, const WaitOptions& room)
      : task_(task), network_(task.wait_context().network), room_(room), shared_(room.cores.shared()) {}

  Progress until_unstuck() {
    Progress progress = Progress::stuck;
    if (!shared_) progress = spin();
    if (progress != Progress::stuck) return progress;
    for (unsigned turn = 1; progress == Progress::stuck; ++turn) {
      if (turn % kTurnsForEachStallCheck == 0 && room_.stalls != nullptr)
        room_.stalls->note_stuck_for(waited());
      if (network_.has_transfers()) {
        pause_between_polls();
      } else if (should_sleep()) {
        progress = sleep();
        continue;
      } else {
        yield_and_poll();
      }
      progress = task_.advance();
    }
    return progress;
  }

 private:
  bool must_stay_awake() const {
    return room_.reasons_to_poll.load(std::memory_order_relaxed) > room_.own_reasons;
  }

  // From the first time that it is asked, so that short waits never read the clock.
  Clock::duration waited() {
    const Clock::time_point now = Clock::now();
    if (start_ == Clock::time_point{}) start_ = now;
    return now - start_;
  }

  Progress spin() {
    // A turn that polls takes far longer than one that only looks at memory.
    const unsigned spins = network_.has_transfers() || must_stay_awake() ? kSpins / 32 : kSpins;
    for (unsigned turn = 1; turn <= spins; ++turn) {
      relax();
      if (turn % kSpinsForEachPoll == 0) network_.poll();
      if (const Progress progress = task_.advance(); progress != Progress::stuck) return progress;
    }
    return Progress::stuck;
  }

  void pause_between_polls() {
    if (++turns_ % kPollsForEachNap == 0 && !must_stay_awake() && waited() > kPollWithoutNaps) {
      std::this_thread::sleep_for(kNap);
    } else {
      room_.cores.yield();
    }
  }

  bool should_sleep() {
    if (must_stay_awake()) return false;
    if (!shared_) return waited() > kYieldOnOwnCore;
    return turns_ >= kYieldsOnSharedCore || task_.wait_context().spans_nodes;
  }

  void yield_and_poll() {
    room_.cores.yield();
    if (++turns_ % kYieldsForEachPoll == 0 || must_stay_awake()) network_.poll();
  }

  bool is_patient() {
    return shared_ && task_.wait_context().spans_nodes && waited() < kSuspectWaitForBundles;
  }

  Progress sleep() {
    EventCount& events = task_.wait_context().events;
    events.prepare_wait(task_.awaited_event());
    const Progress last_look = task_.advance();
    const bool was_woken =
        last_look != Progress::stuck || events.sleep(is_patient() ? kLongestSleep : next_sleep_);
    events.finish_wait();
    if (last_look != Progress::stuck) return last_look;
    return was_woken ? task_.advance() : poll_in_a_burst();
  }

  Progress poll_in_a_burst() {
    const std::chrono::nanoseconds start = thread_time();
    const unsigned fewest_polls = is_patient() ? 1 : kYieldsOnSharedCore;
    for (unsigned polls = 1;; ++polls) {
      const std::chrono::nanoseconds before = thread_time();
      network_.poll();
      const std::chrono::nanoseconds after = thread_time();
      if (const Progress progress = task_.advance(); progress != Progress::stuck) return progress;

      const bool has_worked = after - before > (shared_ ? kWorkingPollOnSharedCore : kWorkingPollOnOwnCore);
      if (!has_worked && polls >= fewest_polls && (shared_ || after - start > kBurstOnOwnCore)) {
        const std::chrono::nanoseconds rest =
            shared_ ? (after - start) * kSleepForEachBurstOnSharedCore : 0ms;
        next_sleep_ = std::clamp<std::chrono::nanoseconds>(rest, kShortestSleep, kLongestSleep);
        return Progress::stuck;
      }
      room_.cores.yield();
    }
  }

  Task& task_;
  Network& network_;
  const WaitOptions& room_;
  bool shared_;
  Clock::time_point start_;
  unsigned turns_ = 0;
  std::chrono::nanoseconds next_sleep_ = kShortestSleep;
};

}  // namespace

void run_to_end(Task& task, const WaitOptions& room) {
  for (Progress progress = Progress::moved; progress != Progress::done;) {
    progress = progress == Progress::moved ? task.advance() : Wait(task, room).until_unstuck();
  }
}

}  // namespace carpool::runtime
