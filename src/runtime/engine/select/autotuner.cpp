#include "runtime/engine/select/autotuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/hash.h"
#include "common/statistics.h"

namespace carpool::runtime {
namespace {

// A kind of call that occurs only a few times cannot pay for an exploration. Up to half as many are added at
// random.
constexpr std::uint64_t kWarmUpCalls = 16;
constexpr std::uint64_t kFewestExploitCalls = 128;
constexpr double kMostExploitCalls = 1e15;
constexpr double kShareOfTimeForExploring = 0.01;
constexpr double kShareOfTimeForAFirstTrial = 0.03;

constexpr int kMostRounds = 6;
// A single round may have had a stall, so it counts only against a candidate that was expected to lose.
constexpr double kLostInOneRound = 4;
constexpr double kLostInEveryRound = 1.25;
constexpr double kTie = 1.03;

// Trials span a time slice of the scheduler, once the exploit phases are long enough to pay for that.
constexpr double kTrialSeconds = 4e-3;
constexpr std::uint64_t kFewestTimedCalls = 2;
constexpr std::uint64_t kAffordableTimedCalls = 8;
constexpr std::uint64_t kExploitCallsPerTimedCall = 32;
// A multiple of the length of most cycles of sizes.
constexpr std::uint64_t kUnevenTimedCalls = 6;

}  // namespace

double Autotuner::Candidate::median(double Sample::*time) const {
  if (samples.empty()) return 0;
  std::vector<double> times(samples.size());
  std::transform(samples.begin(), samples.end(), times.begin(), std::mem_fn(time));
  return carpool::median(std::move(times));
}

Autotuner::Autotuner(const Options& options)
    : options_(options),
      candidates_(options.candidates),
      decision_{options.prior},
      calls_left_(kWarmUpCalls + random_below(kWarmUpCalls / 2)) {
  for (unsigned bit = 1; Candidate & candidate : candidates_)
    candidate.is_held_back = (options.likely_losers & std::exchange(bit, 2 * bit)) != 0;
}

void Autotuner::inherit(const Decision& decision) {
  decision_ = decision;
  phase_ = Phase::exploit;
  // Not for long, since this communicator's calls may be of another kind.
  calls_left_ = exploit_calls_ = 2 * kFewestExploitCalls;
  if (decision.winner != kMpi) return;
  for (Candidate& candidate : candidates_) candidate.is_held_back = false;
}

std::uint64_t Autotuner::random_below(std::uint64_t below) {
  return (hash_word(hash_word(options_.seed, ++draws_), 0) >> 16U) % below;
}

int Autotuner::enter(Time now) {
  if (calls_left_ == 0 && (phase_ == Phase::warm_up || phase_ == Phase::exploit)) begin_exploring();
  if (calls_left_ == 0 && phase_ == Phase::round) next_trial(now);
  if (calls_left_ > 0) --calls_left_;

  for (Candidate& candidate : candidates_) ++candidate.local_distinct_calls;
  timed_entry_.reset();
  if (on_trial_ && calls_left_ < timed_calls_) timed_entry_ = now;
  if (on_trial_ && calls_left_ + 1 == timed_calls_) first_timed_entry_ = now;
  const int candidate = on_trial_.value_or(decision_.winner);
  ++candidates_[candidate].explored_calls;
  return candidate;
}

void Autotuner::leave(Time now) {
  if (timed_entry_ && on_trial_) candidates_[*on_trial_].local_latency += now - *timed_entry_;
}

bool Autotuner::can_afford_likely_losers() const {
  const auto calls =
      static_cast<double>(1 + (options_.has_even_calls ? kFewestTimedCalls : kUnevenTimedCalls));
  return calls * (slowdown_ - 1) * decision_.carpool_seconds <
         kShareOfTimeForAFirstTrial * seconds_exploited_;
}

void Autotuner::begin_exploring() {
  for (Candidate& candidate : candidates_) {
    candidate.is_held_back &= !can_afford_likely_losers();
    candidate.is_alive = !candidate.is_held_back;
    candidate.local_distinct_calls = 0;
    candidate.samples.clear();
  }
  rounds_ = 0;
  begin_round();
}

void Autotuner::begin_round() {
  phase_ = Phase::round;
  calls_left_ = 0;
  timed_calls_ = timed_calls_for_next_round();
  for (int candidate = 0; candidate < options_.candidates; ++candidate) {
    if (!candidates_[candidate].is_alive) continue;
    candidates_[candidate].local_latency = {};
    next_candidates_.push_back(candidate);
    std::swap(next_candidates_.back(), next_candidates_[random_below(next_candidates_.size())]);
  }
}

std::uint64_t Autotuner::timed_calls_for_next_round() const {
  double slowest = rounds_ == 0 ? std::max(decision_.mpi_seconds, decision_.carpool_seconds) : 0;
  for (const Candidate& candidate : candidates_) {
    if (candidate.is_alive && rounds_ > 0) slowest = std::max(slowest, candidate.median(&Sample::period));
  }
  const std::uint64_t unit = options_.has_even_calls ? kFewestTimedCalls : kUnevenTimedCalls;
  if (slowest == 0 || (rounds_ == 0 && decision_.mpi_seconds == 0)) return unit;
  const std::uint64_t affordable =
      std::max(kAffordableTimedCalls, exploit_calls_ / kExploitCallsPerTimedCall);
  const auto wanted = static_cast<std::uint64_t>(kTrialSeconds / slowest);
  return std::max(unit, std::min(wanted, affordable) / unit * unit);
}

void Autotuner::next_trial(Time now) {
  if (on_trial_) candidates_[*on_trial_].local_period = now - first_timed_entry_;
  on_trial_.reset();
  if (next_candidates_.empty()) {
    phase_ = Phase::awaiting_scores;
    return;
  }
  on_trial_ = next_candidates_.back();
  next_candidates_.pop_back();
  calls_left_ = timed_calls_ + 1;
}

bool Autotuner::score(const SumOverRanks& sum) {
  std::vector<std::int64_t> numbers;
  for (const Candidate& candidate : candidates_) {
    const auto latency = options_.sees_call_ends ? candidate.local_latency : candidate.local_period;
    numbers.insert(numbers.end(),
                   {latency.count(), candidate.local_period.count(), candidate.local_distinct_calls});
  }
  numbers.push_back(local_slowdown_);
  sum(numbers);
  slowdown_ = static_cast<double>(numbers.back()) / options_.ranks;
  const auto seconds_a_call = [this](std::int64_t nanoseconds) {
    const double calls = static_cast<double>(timed_calls_) * options_.ranks;
    return static_cast<double>(std::max<std::int64_t>(nanoseconds, 1)) * 1e-9 / calls;
  };
  auto sums = numbers.begin();
  for (Candidate& candidate : candidates_) {
    if (candidate.is_alive) candidate.samples.push_back({seconds_a_call(sums[0]), seconds_a_call(sums[1])});
    candidate.is_alive &= sums[2] > 0;
    sums += 3;
  }
  ++rounds_;

  int left = 0;
  for (int candidate = 0; candidate < options_.candidates; ++candidate) {
    for (int other = 0; other < options_.candidates && candidates_[candidate].is_alive; ++other)
      candidates_[candidate].is_alive = !candidates_[other].is_alive || !has_clearly_lost(candidate, other);
    left += candidates_[candidate].is_alive ? 1 : 0;
  }
  if (left > 1 && rounds_ < kMostRounds) {
    begin_round();
    return false;
  }
  decide();
  return true;
}

bool Autotuner::has_clearly_lost(int candidate, int to) const {
  const Candidate& loser = candidates_[candidate];
  const Candidate& winner = candidates_[to];
  if (rounds_ == 1 && to != decision_.winner) return false;
  const double margin = rounds_ == 1 ? kLostInOneRound : kLostInEveryRound;
  const auto is_slower = [margin](const Sample& one, const Sample& other) {
    return one.latency > margin * other.latency;
  };
  return std::equal(loser.samples.begin(), loser.samples.end(), winner.samples.begin(), is_slower) &&
         loser.median(&Sample::period) > winner.median(&Sample::period);
}

// The period is what the user feels, and includes what a call costs elsewhere. But it has all the noise of
// the program's other work, so it decides only if all rounds agree.
bool Autotuner::beats(int challenger, int incumbent) const {
  int shorter_periods = 0;
  std::vector<double> ratios;
  for (int round = 0; round < rounds_; ++round) {
    const Sample& own = candidates_[challenger].samples[round];
    const Sample& other = candidates_[incumbent].samples[round];
    shorter_periods += own.period < other.period ? 1 : 0;
    ratios.push_back(own.latency / other.latency);
  }
  if (shorter_periods == 0 || shorter_periods == rounds_) return shorter_periods > 0;
  if (!options_.sees_call_ends) return shorter_periods + 1 == rounds_;
  return median(std::move(ratios)) < (challenger == kMpi ? kTie : 1 / kTie);
}

void Autotuner::decide() {
  const int incumbent = decision_.winner;
  int winner = incumbent;
  for (int candidate = 0; candidate < options_.candidates; ++candidate) {
    if (candidate != winner && candidates_[candidate].is_alive &&
        (!candidates_[winner].is_alive || beats(candidate, winner)))
      winner = candidate;
  }
  decision_ = {winner, candidates_[kMpi].median(&Sample::latency),
               candidates_[std::max(winner, kPlain)].median(&Sample::latency)};
  for (int candidate = 2; winner == kMpi && candidate < options_.candidates; ++candidate)
    decision_.carpool_seconds =
        std::min(decision_.carpool_seconds, candidates_[candidate].median(&Sample::latency));

  exploit_calls_ =
      std::max({kFewestExploitCalls, calls_to_amortise(), winner == incumbent ? 2 * exploit_calls_ : 0});
  calls_left_ = exploit_calls_ + random_below(exploit_calls_ / 4);
  phase_ = Phase::exploit;
  seconds_exploited_ += static_cast<double>(calls_left_) * candidates_[winner].median(&Sample::period);
  if (candidates_[kMpi].is_held_back) {
    candidates_[winner].explored_calls += calls_left_;  // Their saving is counted once it is known.
    return;
  }
  for (Candidate& candidate : candidates_) {
    const auto calls = static_cast<double>(std::exchange(candidate.explored_calls, 0));
    decision_.saved_while_exploring += calls * (decision_.mpi_seconds - candidate.median(&Sample::latency));
  }
}

// With few samples a loser is charged with its best, so that one stall does not delay the next exploration.
std::uint64_t Autotuner::calls_to_amortise() const {
  const Candidate& winner = candidates_[decision_.winner];
  const double best = winner.median(&Sample::latency);
  double cost = rounds_ * best;  // For the calls of `score`.
  for (const Candidate& candidate : candidates_) {
    const std::vector<Sample>& samples = candidate.samples;
    if (samples.empty()) continue;
    const double latency = samples.size() > 2 ? candidate.median(&Sample::latency)
                                              : std::min(samples.front().latency, samples.back().latency);
    cost += static_cast<double>(samples.size() * (timed_calls_ + 1)) * std::max(0.0, latency - best);
  }
  const double calls = cost / (kShareOfTimeForExploring * winner.median(&Sample::period));
  return static_cast<std::uint64_t>(std::min(calls, kMostExploitCalls));
}

}  // namespace carpool::runtime
