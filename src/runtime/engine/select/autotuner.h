// Online autotuner: finds the fastest of a few candidates for one kind of call, by timing the program's own
// calls. It alternates between exploring and exploiting, and explores by racing (Maron and Moore, 1994).
//
// An exploration is a few rounds. In a round each candidate gets a trial of consecutive calls, in a seeded
// order. The times are then summed over the ranks, and candidates that have clearly lost drop out. The winner
// is exploited for long enough to pay for the exploration, and twice as long each time that it wins again.
// Ranks agree because all of this follows from the seed, the number of calls, and the summed times.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace carpool::runtime {

class Autotuner {
 public:
  using Time = std::chrono::steady_clock::time_point;
  // Replaces each number with its sum over all ranks.
  using SumOverRanks = std::function<void(std::span<std::int64_t>)>;

  // Passing through, which wins a tie.
  static constexpr int kMpi = 0;
  // Carpool's default config. The later candidates are variations of it.
  static constexpr int kPlain = 1;

  struct Options {
    int candidates = 2;
    int prior = kMpi;  // Used until the first decision.
    int ranks = 1;
    std::uint64_t seed = 0;
    bool sees_call_ends = true;  // Otherwise only the time from one call to the next is known.
    bool has_even_calls = true;  // Otherwise a trial must span the program's cycle of sizes.
    unsigned likely_losers = 0;  // A bit for each candidate that `note_expected_slowdown` is about.
  };

  struct Decision {
    int winner = kMpi;
    // The latency of one call, with the MPI and with Carpool's best candidate. Zero until the MPI is tried.
    double mpi_seconds = 0;
    double carpool_seconds = 0;
    double saved_while_exploring = 0;  // By all calls outside the exploit phase, against passing through.

    double saved_by_each_call() const {
      return winner == kMpi || mpi_seconds == 0 ? 0 : mpi_seconds - carpool_seconds;
    }
  };

  explicit Autotuner(const Options& options);
  // Before the first call: exploits what another has decided for the like, in place of the warm-up.
  void inherit(const Decision& decision);

  // The fast path, which reads no clock. True if the call goes to the winner untimed.
  bool take_exploit_call() {
    if (phase_ != Phase::exploit || calls_left_ == 0) return false;
    --calls_left_;
    return true;
  }
  const Decision& decision() const { return decision_; }

  // Every other call begins here, and ends in `leave` if its end is seen. Returns the candidate to use.
  int enter(Time now);
  void leave(Time now);
  // Says that on this rank the config would treat the current call exactly as kPlain does. A config that does
  // so for every call of the first round drops out. It could win only by chance, and would then be used for
  // calls on which it was never tried.
  void note_same_as_plain(int config) { --candidates_[config].local_distinct_calls; }

  // How many times slower than the prior this rank expects the likely losers to be. Their first trial waits
  // until the program has run for long enough to afford that.
  void note_expected_slowdown(double factor) { local_slowdown_ = std::llround(factor); }

  // After a round the last winner is used, until all ranks call `score` after the same number of calls.
  bool awaits_scores() const { return phase_ == Phase::awaiting_scores; }
  // Collective. True if the exploration has ended with a new decision.
  bool score(const SumOverRanks& sum);

 private:
  enum class Phase : std::uint8_t { warm_up, round, awaiting_scores, exploit };

  // Mean seconds over a trial: inside a call, and from its start to the start of the next.
  struct Sample {
    double latency = 0;
    double period = 0;
  };
  struct Candidate {
    bool is_alive = true;
    bool is_held_back = false;
    std::uint64_t explored_calls = 0;
    std::int64_t local_distinct_calls = 0;
    std::chrono::nanoseconds local_latency{};
    std::chrono::nanoseconds local_period{};
    std::vector<Sample> samples;

    double median(double Sample::*time) const;
  };

  std::uint64_t random_below(std::uint64_t below);
  bool can_afford_likely_losers() const;
  void begin_exploring();
  void begin_round();
  void next_trial(Time now);
  std::uint64_t timed_calls_for_next_round() const;
  bool has_clearly_lost(int candidate, int to) const;
  bool beats(int challenger, int incumbent) const;
  void decide();
  std::uint64_t calls_to_amortise() const;

  Options options_;
  std::uint64_t draws_ = 0;
  std::vector<Candidate> candidates_;
  Decision decision_;
  Phase phase_ = Phase::warm_up;
  std::uint64_t calls_left_;  // In this phase or trial.
  std::uint64_t exploit_calls_ = 0;
  std::int64_t local_slowdown_ = 1;
  double slowdown_ = 1;           // The mean over the ranks.
  double seconds_exploited_ = 0;  // By the winners' periods.

  int rounds_ = 0;
  std::uint64_t timed_calls_ = 0;  // In each trial of this round, after one untimed call.
  std::vector<int> next_candidates_;
  std::optional<int> on_trial_;
  Time first_timed_entry_;
  std::optional<Time> timed_entry_;
};

}  // namespace carpool::runtime
