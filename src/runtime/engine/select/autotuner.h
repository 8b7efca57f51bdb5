// Finds the fastest of a few ways to make one kind of call, by timing them on the program's own calls.
//
// A race is a few heats. In a heat each runner makes a short trial of consecutive calls, in a seeded order.
// The times are then summed over the ranks, and runners that have clearly lost drop out. The winner keeps the
// calls for a rest, which is long enough to pay for the race and doubles while the winner stays.
// Ranks agree because all of this follows from the seed, the number of calls, and the summed times.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace carpool::runtime {

class Race {
 public:
  using Time = std::chrono::steady_clock::time_point;
  // Replaces each number with its sum over all ranks.
  using SumOverRanks = std::function<void(std::span<std::int64_t>)>;

  // It wins a tie.
  static constexpr int kMpi = 0;
  // The later runners are variants of this one.
  static constexpr int kPlain = 1;

  struct Rules {
    int runners = 2;
    int favourite = kMpi;  // It has the calls until the first verdict.
    int ranks = 1;
    std::uint64_t seed = 0;
    bool sees_call_ends = true;  // Otherwise only the time from one call to the next is known.
    bool has_even_calls = true;  // Otherwise a trial must span the program's cycle of sizes.
  };

  struct Verdict {
    int winner = kMpi;
    // Of one call. The rival is the fastest runner but the MPI.
    double mpi_seconds = 0;
    double rival_seconds = 0;
    double saved_since_rest = 0;  // By the calls outside a rest, against leaving them to the MPI.

    double saved_by_each_call() const { return winner == kMpi ? 0 : mpi_seconds - rival_seconds; }
  };

  explicit Race(const Rules& rules);

  // The usual case, which needs no clock: true if the call is the winner's.
  bool take_resting_call() {
    if (phase_ != Phase::resting || calls_left_ == 0) return false;
    --calls_left_;
    return true;
  }
  const Verdict& verdict() const { return verdict_; }

  // Every other call begins here, and ends in `leave` if its end is seen. Gives its runner.
  int enter(Time now);
  void leave(Time now);
  // On this rank, the variant would treat the call just entered as kPlain does. One that does so with every
  // call of the first heat drops out. It could win only by chance, and would then keep calls that were never
  // tried.
  void note_same_as_plain(int variant) { --runners_[variant].own_telling_calls; }

  // After a heat the last winner has the calls, until all ranks score it after the same number of them.
  bool awaits_scores() const { return phase_ == Phase::awaiting_scores; }
  // Collective. True if the race has ended, with a new verdict.
  bool score(const SumOverRanks& sum);

 private:
  enum class Phase : std::uint8_t { leading_in, heat, awaiting_scores, resting };

  // Seconds a call: inside it, and from its start to that of the next.
  struct Lap {
    double stay = 0;
    double pace = 0;
  };
  struct Runner {
    bool is_in = true;
    std::uint64_t calls_since_rest = 0;
    std::int64_t own_telling_calls = 0;
    std::chrono::nanoseconds own_stay{};
    std::chrono::nanoseconds own_pace{};
    std::vector<Lap> laps;

    double median(double Lap::*time) const;
  };

  std::uint64_t draw(std::uint64_t below);
  void begin_race();
  void begin_heat();
  void next_trial(Time now);
  std::uint64_t timed_calls_for_next_heat() const;
  bool has_clearly_lost(int runner, int to) const;
  bool beats(int challenger, int holder) const;
  void give_verdict();
  std::uint64_t calls_that_pay_for_race() const;

  Rules rules_;
  std::uint64_t draws_ = 0;
  std::vector<Runner> runners_;
  Verdict verdict_;
  Phase phase_ = Phase::leading_in;
  std::uint64_t calls_left_;  // Of this phase, or trial.
  std::uint64_t rest_ = 0;

  int heats_ = 0;
  std::uint64_t timed_calls_ = 0;  // Of each trial in this heat. One untimed call comes before them.
  std::vector<int> next_runners_;
  std::optional<int> on_trial_;
  Time first_timed_entry_;
  std::optional<Time> timed_entry_;
};

}  // namespace carpool::runtime
