// Finds the fastest of a few ways to make one kind of call, by timing them on the program's own calls.
//
// A race is a few heats. In a heat each candidate makes a short trial of consecutive calls, in a seeded
// order. The times are then summed over the ranks, and candidates that have clearly lost drop out. The winner
// keeps the calls for a rest, which is long enough to pay for the race and doubles while the winner stays.
// Ranks agree because all of this follows from the seed, the number of calls, and the summed times.
#pragma once

#include <chrono>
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

  // It wins a tie.
  static constexpr int kMpi = 0;
  // The later candidates are configs of this one.
  static constexpr int kPlain = 1;

  struct Rules {
    int candidates = 2;
    int prior = kMpi;  // It has the calls until the first decision.
    int ranks = 1;
    std::uint64_t seed = 0;
    bool sees_call_ends = true;  // Otherwise only the time from one call to the next is known.
    bool has_even_calls = true;  // Otherwise a trial must span the program's cycle of sizes.
  };

  struct Decision {
    int winner = kMpi;
    // Of one call. The rival is the fastest candidate but the MPI.
    double mpi_seconds = 0;
    double carpool_seconds = 0;
    double saved_while_exploring = 0;  // By the calls outside a rest, against leaving them to the MPI.

    double saved_by_each_call() const { return winner == kMpi ? 0 : mpi_seconds - carpool_seconds; }
  };

  explicit Autotuner(const Rules& rules);

  // The usual case, which needs no clock: true if the call is the winner's.
  bool take_exploit_call() {
    if (phase_ != Phase::resting || calls_left_ == 0) return false;
    --calls_left_;
    return true;
  }
  const Decision& decision() const { return decision_; }

  // Every other call begins here, and ends in `leave` if its end is seen. Gives its candidate.
  int enter(Time now);
  void leave(Time now);
  // On this rank, the config would treat the call just entered as kPlain does. One that does so with every
  // call of the first heat drops out. It could win only by chance, and would then keep calls that were never
  // tried.
  void note_same_as_plain(int config) { --candidates_[config].own_telling_calls; }

  // After a heat the last winner has the calls, until all ranks score it after the same number of them.
  bool awaits_scores() const { return phase_ == Phase::awaiting_scores; }
  // Collective. True if the race has ended, with a new decision.
  bool score(const SumOverRanks& sum);

 private:
  enum class Phase : std::uint8_t { leading_in, heat, awaiting_scores, resting };

  // Seconds a call: inside it, and from its start to that of the next.
  struct Lap {
    double stay = 0;
    double pace = 0;
  };
  struct Candidate {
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
  bool has_clearly_lost(int candidate, int to) const;
  bool beats(int challenger, int holder) const;
  void give_decision();
  std::uint64_t calls_that_pay_for_race() const;

  Rules rules_;
  std::uint64_t draws_ = 0;
  std::vector<Candidate> candidates_;
  Decision decision_;
  Phase phase_ = Phase::leading_in;
  std::uint64_t calls_left_;  // Of this phase, or trial.
  std::uint64_t rest_ = 0;

  int heats_ = 0;
  std::uint64_t timed_calls_ = 0;  // Of each trial in this heat. One untimed call comes before them.
  std::vector<int> next_candidates_;
  std::optional<int> on_trial_;
  Time first_timed_entry_;
  std::optional<Time> timed_entry_;
};

}  // namespace carpool::runtime
