#include "runtime/engine/select/autotuner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/hash.h"

namespace carpool::runtime {
namespace {

// A kind of call that comes only a few times cannot pay for a race. Up to half as many again are drawn.
constexpr std::uint64_t kLeadInCalls = 16;
constexpr std::uint64_t kShortestRest = 128;
constexpr double kLongestRest = 1e15;
constexpr double kShareOfTimeForRaces = 0.01;

constexpr int kMostHeats = 6;
// One heat may have been a stall, so it counts only against a runner that was expected to lose.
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

double median_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

double Race::Runner::median(double Lap::*time) const {
  std::vector<double> times(laps.size());
  std::transform(laps.begin(), laps.end(), times.begin(), std::mem_fn(time));
  return median_of(std::move(times));
}

Race::Race(const Rules& rules)
    : rules_(rules),
      runners_(rules.runners),
      verdict_{rules.favourite},
      calls_left_(kLeadInCalls + draw(kLeadInCalls / 2)) {}

std::uint64_t Race::draw(std::uint64_t below) {
  return (hash_word(hash_word(rules_.seed, ++draws_), 0) >> 16U) % below;
}

int Race::enter(Time now) {
  if (calls_left_ == 0 && (phase_ == Phase::leading_in || phase_ == Phase::resting)) begin_race();
  if (calls_left_ == 0 && phase_ == Phase::heat) next_trial(now);
  if (calls_left_ > 0) --calls_left_;

  for (Runner& runner : runners_) ++runner.own_telling_calls;
  timed_entry_.reset();
  if (on_trial_ && calls_left_ < timed_calls_) timed_entry_ = now;
  if (on_trial_ && calls_left_ + 1 == timed_calls_) first_timed_entry_ = now;
  const int runner = on_trial_.value_or(verdict_.winner);
  ++runners_[runner].calls_since_rest;
  return runner;
}

void Race::leave(Time now) {
  if (timed_entry_ && on_trial_) runners_[*on_trial_].own_stay += now - *timed_entry_;
}

void Race::begin_race() {
  for (Runner& runner : runners_) {
    runner.is_in = true;
    runner.own_telling_calls = 0;
    runner.laps.clear();
  }
  heats_ = 0;
  begin_heat();
}

void Race::begin_heat() {
  phase_ = Phase::heat;
  calls_left_ = 0;
  timed_calls_ = timed_calls_for_next_heat();
  for (int runner = 0; runner < rules_.runners; ++runner) {
    if (!runners_[runner].is_in) continue;
    runners_[runner].own_stay = {};
    next_runners_.push_back(runner);
    std::swap(next_runners_.back(), next_runners_[draw(next_runners_.size())]);
  }
}

std::uint64_t Race::timed_calls_for_next_heat() const {
  double slowest = heats_ == 0 ? std::max(verdict_.mpi_seconds, verdict_.rival_seconds) : 0;
  for (const Runner& runner : runners_) {
    if (runner.is_in && heats_ > 0) slowest = std::max(slowest, runner.median(&Lap::pace));
  }
  const std::uint64_t unit = rules_.has_even_calls ? kFewestTimedCalls : kUnevenTimedCalls;
  if (slowest == 0) return unit;
  const std::uint64_t affordable = std::max(kAffordableTimedCalls, rest_ / kRestingCallsForEachTimed);
  const auto wanted = static_cast<std::uint64_t>(kTrialSeconds / slowest);
  return std::max(unit, std::min(wanted, affordable) / unit * unit);
}

void Race::next_trial(Time now) {
  if (on_trial_) runners_[*on_trial_].own_pace = now - first_timed_entry_;
  on_trial_.reset();
  if (next_runners_.empty()) {
    phase_ = Phase::awaiting_scores;
    return;
  }
  on_trial_ = next_runners_.back();
  next_runners_.pop_back();
  calls_left_ = timed_calls_ + 1;
}

bool Race::score(const SumOverRanks& sum) {
  std::vector<std::int64_t> numbers;
  for (const Runner& runner : runners_) {
    const auto stay = rules_.sees_call_ends ? runner.own_stay : runner.own_pace;
    numbers.insert(numbers.end(), {stay.count(), runner.own_pace.count(), runner.own_telling_calls});
  }
  sum(numbers);
  const auto seconds_a_call = [this](std::int64_t nanoseconds) {
    const double calls = static_cast<double>(timed_calls_) * rules_.ranks;
    return static_cast<double>(std::max<std::int64_t>(nanoseconds, 1)) * 1e-9 / calls;
  };
  auto sums = numbers.begin();
  for (Runner& runner : runners_) {
    if (runner.is_in) runner.laps.push_back({seconds_a_call(sums[0]), seconds_a_call(sums[1])});
    runner.is_in &= sums[2] > 0;
    sums += 3;
  }
  ++heats_;

  int left = 0;
  for (int runner = 0; runner < rules_.runners; ++runner) {
    for (int other = 0; other < rules_.runners && runners_[runner].is_in; ++other)
      runners_[runner].is_in = !runners_[other].is_in || !has_clearly_lost(runner, other);
    left += runners_[runner].is_in ? 1 : 0;
  }
  if (left > 1 && heats_ < kMostHeats) {
    begin_heat();
    return false;
  }
  give_verdict();
  return true;
}

bool Race::has_clearly_lost(int runner, int to) const {
  const Runner& loser = runners_[runner];
  const Runner& winner = runners_[to];
  if (heats_ == 1 && to != verdict_.winner) return false;
  const double margin = heats_ == 1 ? kLostInOneHeat : kLostInEveryHeat;
  const auto is_slower = [margin](const Lap& one, const Lap& other) {
    return one.stay > margin * other.stay;
  };
  return std::equal(loser.laps.begin(), loser.laps.end(), winner.laps.begin(), is_slower) &&
         loser.median(&Lap::pace) > winner.median(&Lap::pace);
}

// The pace is what the user feels, and shows what a call costs elsewhere. But it has all the noise of the
// program's other work, so it decides only if every heat agrees.
bool Race::beats(int challenger, int holder) const {
  int faster_paces = 0;
  std::vector<double> ratios;
  for (int heat = 0; heat < heats_; ++heat) {
    const Lap& own = runners_[challenger].laps[heat];
    const Lap& other = runners_[holder].laps[heat];
    faster_paces += own.pace < other.pace ? 1 : 0;
    ratios.push_back(own.stay / other.stay);
  }
  if (faster_paces == 0 || faster_paces == heats_) return faster_paces > 0;
  if (!rules_.sees_call_ends) return faster_paces + 1 == heats_;
  return median_of(std::move(ratios)) < (challenger == kMpi ? kTie : 1 / kTie);
}

void Race::give_verdict() {
  const int holder = verdict_.winner;
  int winner = holder;
  for (int runner = 0; runner < rules_.runners; ++runner) {
    if (runner != winner && runners_[runner].is_in && (!runners_[winner].is_in || beats(runner, winner)))
      winner = runner;
  }
  verdict_ = {winner, runners_[kMpi].median(&Lap::stay), runners_[std::max(winner, 1)].median(&Lap::stay)};
  for (int runner = 2; winner == kMpi && runner < rules_.runners; ++runner)
    verdict_.rival_seconds = std::min(verdict_.rival_seconds, runners_[runner].median(&Lap::stay));

  rest_ = std::max({kShortestRest, calls_that_pay_for_race(), winner == holder ? 2 * rest_ : 0});
  calls_left_ = rest_ + draw(rest_ / 4);
  phase_ = Phase::resting;
  for (Runner& runner : runners_) {
    const auto calls = static_cast<double>(std::exchange(runner.calls_since_rest, 0));
    verdict_.saved_since_rest += calls * (verdict_.mpi_seconds - runner.median(&Lap::stay));
  }
}

// With few laps a loser is charged with its best, so that one stall does not put off the next race.
std::uint64_t Race::calls_that_pay_for_race() const {
  const Runner& winner = runners_[verdict_.winner];
  const double best = winner.median(&Lap::stay);
  double cost = heats_ * best;  // The scoring.
  for (const Runner& runner : runners_) {
    const std::vector<Lap>& laps = runner.laps;
    const double stay =
        laps.size() > 2 ? runner.median(&Lap::stay) : std::min(laps.front().stay, laps.back().stay);
    cost += static_cast<double>(laps.size() * (timed_calls_ + 1)) * std::max(0.0, stay - best);
  }
  const double calls = cost / (kShareOfTimeForRaces * winner.median(&Lap::pace));
  return static_cast<std::uint64_t>(std::min(calls, kLongestRest));
}

}  // namespace carpool::runtime
