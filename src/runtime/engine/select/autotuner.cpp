#include "runtime/engine/select/autotuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/hash.h"
#include "common/statistics.h"

namespace carpool::runtime {
namespace {

// A kind of call that comes only a few times cannot pay for a race. Up to half as many again are drawn.
constexpr std::uint64_t kLeadInCalls = 16;
constexpr std::uint64_t kShortestRest = 128;
constexpr double kLongestRest = 1e15;
constexpr double kShareOfTimeForRaces = 0.01;

constexpr int kMostHeats = 6;
// One heat may have been a stall, so it counts only against a candidate that was expected to lose.
constexpr double kLostInOneHeat = 4;
constexpr double kLostInEveryHeat = 1.25;
constexpr double kTie = 1.03;

// Trials are long enough for a time slice of the scheduler, once the rests can pay for that.
constexpr double kTrialSeconds = 4e-3;
constexpr std::uint64_t kFewestTimedCalls = 2;
constexpr std::uint64_t kAffordableTimedCalls = 8;
constexpr std::uint64_t kRestingCallsForEachTimed = 32;
// A multiple of most cycles.
constexpr std::uint64_t kUnevenTimedCalls = 6;

}  // namespace

double Autotuner::Candidate::median(double Lap::*time) const {
  std::vector<double> times(laps.size());
  std::transform(laps.begin(), laps.end(), times.begin(), std::mem_fn(time));
  return carpool::median(std::move(times));
}

Autotuner::Autotuner(const Rules& rules)
    : rules_(rules),
      candidates_(rules.candidates),
      decision_{rules.prior},
      calls_left_(kLeadInCalls + draw(kLeadInCalls / 2)) {}

std::uint64_t Autotuner::draw(std::uint64_t below) {
  return (hash_word(hash_word(rules_.seed, ++draws_), 0) >> 16U) % below;
}

int Autotuner::enter(Time now) {
  if (calls_left_ == 0 && (phase_ == Phase::leading_in || phase_ == Phase::resting)) begin_race();
  if (calls_left_ == 0 && phase_ == Phase::heat) next_trial(now);
  if (calls_left_ > 0) --calls_left_;

  for (Candidate& candidate : candidates_) ++candidate.own_telling_calls;
  timed_entry_.reset();
  if (on_trial_ && calls_left_ < timed_calls_) timed_entry_ = now;
  if (on_trial_ && calls_left_ + 1 == timed_calls_) first_timed_entry_ = now;
  const int candidate = on_trial_.value_or(decision_.winner);
  ++candidates_[candidate].calls_since_rest;
  return candidate;
}

void Autotuner::leave(Time now) {
  if (timed_entry_ && on_trial_) candidates_[*on_trial_].own_stay += now - *timed_entry_;
}

void Autotuner::begin_race() {
  for (Candidate& candidate : candidates_) {
    candidate.is_in = true;
    candidate.own_telling_calls = 0;
    candidate.laps.clear();
  }
  heats_ = 0;
  begin_heat();
}

void Autotuner::begin_heat() {
  phase_ = Phase::heat;
  calls_left_ = 0;
  timed_calls_ = timed_calls_for_next_heat();
  for (int candidate = 0; candidate < rules_.candidates; ++candidate) {
    if (!candidates_[candidate].is_in) continue;
    candidates_[candidate].own_stay = {};
    next_candidates_.push_back(candidate);
    std::swap(next_candidates_.back(), next_candidates_[draw(next_candidates_.size())]);
  }
}

std::uint64_t Autotuner::timed_calls_for_next_heat() const {
  double slowest = heats_ == 0 ? std::max(decision_.mpi_seconds, decision_.carpool_seconds) : 0;
  for (const Candidate& candidate : candidates_) {
    if (candidate.is_in && heats_ > 0) slowest = std::max(slowest, candidate.median(&Lap::pace));
  }
  const std::uint64_t unit = rules_.has_even_calls ? kFewestTimedCalls : kUnevenTimedCalls;
  if (slowest == 0) return unit;
  const std::uint64_t affordable = std::max(kAffordableTimedCalls, rest_ / kRestingCallsForEachTimed);
  const auto wanted = static_cast<std::uint64_t>(kTrialSeconds / slowest);
  return std::max(unit, std::min(wanted, affordable) / unit * unit);
}

void Autotuner::next_trial(Time now) {
  if (on_trial_) candidates_[*on_trial_].own_pace = now - first_timed_entry_;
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
    const auto stay = rules_.sees_call_ends ? candidate.own_stay : candidate.own_pace;
    numbers.insert(numbers.end(), {stay.count(), candidate.own_pace.count(), candidate.own_telling_calls});
  }
  sum(numbers);
  const auto seconds_a_call = [this](std::int64_t nanoseconds) {
    const double calls = static_cast<double>(timed_calls_) * rules_.ranks;
    return static_cast<double>(std::max<std::int64_t>(nanoseconds, 1)) * 1e-9 / calls;
  };
  auto sums = numbers.begin();
  for (Candidate& candidate : candidates_) {
    if (candidate.is_in) candidate.laps.push_back({seconds_a_call(sums[0]), seconds_a_call(sums[1])});
    candidate.is_in &= sums[2] > 0;
    sums += 3;
  }
  ++heats_;

  int left = 0;
  for (int candidate = 0; candidate < rules_.candidates; ++candidate) {
    for (int other = 0; other < rules_.candidates && candidates_[candidate].is_in; ++other)
      candidates_[candidate].is_in = !candidates_[other].is_in || !has_clearly_lost(candidate, other);
    left += candidates_[candidate].is_in ? 1 : 0;
  }
  if (left > 1 && heats_ < kMostHeats) {
    begin_heat();
    return false;
  }
  give_decision();
  return true;
}

bool Autotuner::has_clearly_lost(int candidate, int to) const {
  const Candidate& loser = candidates_[candidate];
  const Candidate& winner = candidates_[to];
  if (heats_ == 1 && to != decision_.winner) return false;
  const double margin = heats_ == 1 ? kLostInOneHeat : kLostInEveryHeat;
  const auto is_slower = [margin](const Lap& one, const Lap& other) {
    return one.stay > margin * other.stay;
  };
  return std::equal(loser.laps.begin(), loser.laps.end(), winner.laps.begin(), is_slower) &&
         loser.median(&Lap::pace) > winner.median(&Lap::pace);
}

// The pace is what the user feels, and shows what a call costs elsewhere. But it has all the noise of the
// program's other work, so it decides only if every heat agrees.
bool Autotuner::beats(int challenger, int holder) const {
  int faster_paces = 0;
  std::vector<double> ratios;
  for (int heat = 0; heat < heats_; ++heat) {
    const Lap& own = candidates_[challenger].laps[heat];
    const Lap& other = candidates_[holder].laps[heat];
    faster_paces += own.pace < other.pace ? 1 : 0;
    ratios.push_back(own.stay / other.stay);
  }
  if (faster_paces == 0 || faster_paces == heats_) return faster_paces > 0;
  if (!rules_.sees_call_ends) return faster_paces + 1 == heats_;
  return median(std::move(ratios)) < (challenger == kMpi ? kTie : 1 / kTie);
}

void Autotuner::give_decision() {
  const int holder = decision_.winner;
  int winner = holder;
  for (int candidate = 0; candidate < rules_.candidates; ++candidate) {
    if (candidate != winner && candidates_[candidate].is_in &&
        (!candidates_[winner].is_in || beats(candidate, winner)))
      winner = candidate;
  }
  decision_ = {winner, candidates_[kMpi].median(&Lap::stay),
               candidates_[std::max(winner, 1)].median(&Lap::stay)};
  for (int candidate = 2; winner == kMpi && candidate < rules_.candidates; ++candidate)
    decision_.carpool_seconds =
        std::min(decision_.carpool_seconds, candidates_[candidate].median(&Lap::stay));

  rest_ = std::max({kShortestRest, calls_that_pay_for_race(), winner == holder ? 2 * rest_ : 0});
  calls_left_ = rest_ + draw(rest_ / 4);
  phase_ = Phase::resting;
  for (Candidate& candidate : candidates_) {
    const auto calls = static_cast<double>(std::exchange(candidate.calls_since_rest, 0));
    decision_.saved_while_exploring += calls * (decision_.mpi_seconds - candidate.median(&Lap::stay));
  }
}

// With few laps a loser is charged with its best, so that one stall does not put off the next race.
std::uint64_t Autotuner::calls_that_pay_for_race() const {
  const Candidate& winner = candidates_[decision_.winner];
  const double best = winner.median(&Lap::stay);
  double cost = heats_ * best;  // The scoring.
  for (const Candidate& candidate : candidates_) {
    const std::vector<Lap>& laps = candidate.laps;
    const double stay =
        laps.size() > 2 ? candidate.median(&Lap::stay) : std::min(laps.front().stay, laps.back().stay);
    cost += static_cast<double>(laps.size() * (timed_calls_ + 1)) * std::max(0.0, stay - best);
  }
  const double calls = cost / (kShareOfTimeForRaces * winner.median(&Lap::pace));
  return static_cast<std::uint64_t>(std::min(calls, kLongestRest));
}

}  // namespace carpool::runtime
