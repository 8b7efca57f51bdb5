// A stuck rank with its own core spins, then yields, then sleeps. On a shared core it does not spin, and it
// sleeps at once if the team spans nodes. Every sleep has a time limit, after which the rank polls the MPI.
#include "runtime/engine/progress/waiting.h"

#include <algorithm>
#include <ctime>
#include <thread>

namespace carpool::runtime {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using Clock = std::chrono::steady_clock;

// How a stuck rank waits. The two policies below share these defaults.
struct WaitPolicy {
  // First the rank spins.
  unsigned spins = 0;
  unsigned spins_per_poll = 128;

  // Then it yields: for a time if that is given, or else so many times. Each yield gives every other rank on
  // the core a turn, so one or two suffice unless a rank is late.
  nanoseconds yield_time{};
  unsigned yields = 8;
  unsigned yields_per_poll = 4;

  // Then it sleeps. A late rank may be in many small calls that each need this one to poll, and no event says
  // so. Each sleep is therefore followed by a burst of polls, at least `yields` of them.
  nanoseconds shortest_sleep = 1ms;
  nanoseconds longest_sleep = 10ms;
  nanoseconds shortest_burst{};
  int sleep_to_burst_ratio = 0;
  // A poll that takes more processor time has moved the program's own messages, and prolongs the burst. An
  // idle one takes under 2 us, or up to 30 us if the MPI yields in it.
  nanoseconds busy_poll;
  // For this long, a wait for other nodes takes the longest sleeps, with a single poll after each.
  nanoseconds quiet_time{};

  // A rank with transfers cannot sleep on an event. After a while it naps between polls, which costs little
  // once the polls have data to move.
  nanoseconds time_before_naps = 20ms;
  unsigned polls_per_nap = 16;
  nanoseconds nap = 100us;

  // Short waits never read the clock for the stall warning. The longest sleeps delay it by 0.16 s.
  unsigned turns_per_stall_check = 16;
};

constexpr WaitPolicy kOwnCore{
    .spins = 512,             // About 20 us, several times what a punctual neighbour needs.
    .yield_time = 2ms,        // Waking takes about 50 us, which is 2.5% of a wait this long.
    .shortest_burst = 200us,  // A sixth of the core.
    .busy_poll = 10us};

// Bundles take milliseconds even when no rank is late, and sixty ranks that woke every 4 ms to poll TCP took
// a third of two cores.
constexpr WaitPolicy kSharedCore{.sleep_to_burst_ratio = 50, .busy_poll = 100us, .quiet_time = 25ms};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// Lasts until a stuck task makes progress.
template <const WaitPolicy& Limits>
class Wait {
 public:
  Wait(Task& task, const WaitOptions& options)
      : task_(task), network_(task.wait_context().network), options_(options) {}

  Progress until_unstuck() {
    Progress progress = Limits.spins > 0 ? spin() : Progress::stuck;
    for (unsigned turn = 1; progress == Progress::stuck; ++turn) {
      if (turn % Limits.turns_per_stall_check == 0 && options_.stalls != nullptr)
        options_.stalls->note_stuck_for(waited());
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
    return options_.reasons_to_poll.load(std::memory_order_relaxed) > options_.own_reasons;
  }

  // Counted from the first query, so that short waits never read the clock.
  Clock::duration waited() {
    const Clock::time_point now = Clock::now();
    if (start_ == Clock::time_point{}) start_ = now;
    return now - start_;
  }

  Progress spin() {
    // A turn that polls the MPI takes far longer than one that only reads memory.
    const unsigned spins = network_.has_transfers() || must_stay_awake() ? Limits.spins / 32 : Limits.spins;
    for (unsigned turn = 1; turn <= spins; ++turn) {
      relax();
      if (turn % Limits.spins_per_poll == 0) network_.poll();
      if (const Progress progress = task_.advance(); progress != Progress::stuck) return progress;
    }
    return Progress::stuck;
  }

  void pause_between_polls() {
    if (++turns_ % Limits.polls_per_nap == 0 && !must_stay_awake() && waited() > Limits.time_before_naps) {
      std::this_thread::sleep_for(Limits.nap);
    } else {
      options_.cores.yield();
    }
  }

  bool should_sleep() {
    if (must_stay_awake()) return false;
    if (Limits.yield_time > 0ns) return waited() > Limits.yield_time;
    return turns_ >= Limits.yields || task_.wait_context().spans_nodes;
  }

  void yield_and_poll() {
    options_.cores.yield();
    if (++turns_ % Limits.yields_per_poll == 0 || must_stay_awake()) network_.poll();
  }

  bool is_quiet() {
    return Limits.quiet_time > 0ns && task_.wait_context().spans_nodes && waited() < Limits.quiet_time;
  }

  Progress sleep() {
    EventCount& events = task_.wait_context().events;
    events.prepare_wait(task_.awaited_event());
    const Progress rechecked = task_.advance();
    const bool was_woken =
        rechecked != Progress::stuck || events.sleep(is_quiet() ? Limits.longest_sleep : next_sleep_);
    events.finish_wait();
    if (rechecked != Progress::stuck) return rechecked;
    return was_woken ? task_.advance() : poll_in_a_burst();
  }

  Progress poll_in_a_burst() {
    const nanoseconds start = thread_time();
    const unsigned fewest_polls = is_quiet() ? 1 : Limits.yields;
    for (unsigned polls = 1;; ++polls) {
      const nanoseconds before = thread_time();
      network_.poll();
      const nanoseconds after = thread_time();
      if (const Progress progress = task_.advance(); progress != Progress::stuck) return progress;

      if (after - before <= Limits.busy_poll && polls >= fewest_polls &&
          after - start >= Limits.shortest_burst) {
        next_sleep_ = std::clamp((after - start) * Limits.sleep_to_burst_ratio, Limits.shortest_sleep,
                                 Limits.longest_sleep);
        return Progress::stuck;
      }
      options_.cores.yield();
    }
  }

  Task& task_;
  Network& network_;
  const WaitOptions& options_;
  Clock::time_point start_;
  unsigned turns_ = 0;
  nanoseconds next_sleep_ = Limits.shortest_sleep;
};

Progress wait_for_progress(Task& task, const WaitOptions& options) {
  return options.cores.shared() ? Wait<kSharedCore>(task, options).until_unstuck()
                                : Wait<kOwnCore>(task, options).until_unstuck();
}

}  // namespace

void run_to_end(Task& task, const WaitOptions& options) {
  for (Progress progress = Progress::moved; progress != Progress::done;) {
    progress = progress == Progress::moved ? task.advance() : wait_for_progress(task, options);
  }
}

}  // namespace carpool::runtime
