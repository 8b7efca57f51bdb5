#include "tool/tune/search.h"

#include <cmath>

#include "common/error.h"
#include "common/format.h"
#include "common/statistics.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {
namespace {

// A candidate that takes twice the usual time will not win, whether or not it hangs.
constexpr double kTimeoutFactorOfCandidates = 2;
// Settings that have worked are given up only for more than a busy machine explains.
constexpr double kTimeoutFactorOfProven = 5;
// On top of both, since a launch alone varies by a second or so.
constexpr double kLaunchSeconds = 2;
// One unlucky run can cost this much, so all that are this close to the fastest get another.
constexpr double kWorthASecondRun = 1.5;
// If the fastest was only lucky, the next may still be a gain.
constexpr std::size_t kChallengersOfAGroup = 2;
// What a clear gain needs as a rule. The budget for it is kept back.
constexpr std::size_t kPairsToConfirm = kLeastPairs + 2;

// Few, since they need not prove a gain again, and even, so that each side goes first as often.
constexpr std::size_t kPairsToRecheck = 4;

struct SearchStop {
  std::string reason;
};

// Settings that can be run, and what they have shown.
struct Configuration {
  std::string name;
  Environment changes{};
  std::optional<std::size_t> candidate{};  // The last one that it adds. None for the baseline.
  double wall_seconds = 0;                 // Of its last run, or of that of the settings it builds on.
  double best_seconds = 0;                 // Within the present group.
  bool is_proven = false;
  bool is_dropped = false;
  bool is_compared = false;
  double gain_of_its_own = 1;  // Over the winners before it.
  PairedRuns against_baseline{};
};

class SettingsSearch {
 public:
  SettingsSearch(const std::vector<TuneCandidate>& candidates, const Environment& in_effect,
                 JobRunner& runner)
      : candidates_(candidates), in_effect_(in_effect), runner_(runner) {
    for (const TuneCandidate& candidate : candidates) {
      const bool is_idle = candidate.changes_to(in_effect).empty();
      result_.tried.push_back(
          {candidate, is_idle ? CandidateOutcome::no_effect : CandidateOutcome::not_reached});
    }
  }

  SearchResult run() {
    try {
      warm_up();
      for (const std::string& group : groups_of(candidates_)) try_group(group);
      while (accepted_.size() > 1 && !last_winner_holds()) accepted_.pop_back();
    } catch (const SearchStop& stop) {
      result_.cut_short = stop.reason;
    }
    drop_failed_winners();
    if (!baseline_times_.empty()) result_.baseline_seconds = median(baseline_times_);
    if (accepted_.size() == 1) return result_;
    result_.best = {
        {}, accepted_.back().changes, accepted_.back().against_baseline, accepted_.back().is_compared};
    for (const Configuration& winner : accepted_) append(result_.best->winners, winner.candidate);
    result_.baseline_seconds = median(accepted_.back().against_baseline.before);
    return result_;
  }

 private:
  // The first run fills the caches, so nothing is compared with it.
  void warm_up() {
    const double budget = runner_.seconds_left();
    const RunResult first = runner_.run(accepted_.front().name, {}, budget);
    result_.runs = 1;
    if (first.end == RunEnd::timed_out)
      throw Error(
          formatted("the command did not finish within the budget of {}; give a larger --budget, or a "
                    "shorter job",
                    say_seconds(budget)));
    if (first.end == RunEnd::failed) throw Error("the command fails as it is: " + first.cause);
    if (first.end == RunEnd::halted) throw Error(first.cause);
    accepted_.front().wall_seconds = first.wall_seconds;
    result_.baseline_seconds = first.seconds;
  }

  RunResult run_within_budget(const Configuration& config) {
    const double left = runner_.seconds_left();
    if (config.wall_seconds > left) throw SearchStop{"the budget was spent"};
    const double factor = config.is_proven ? kTimeoutFactorOfProven : kTimeoutFactorOfCandidates;
    const double limit =
        factor * std::max(config.wall_seconds, accepted_.back().wall_seconds) + kLaunchSeconds;
    RunResult run = runner_.run(config.name, config.changes, std::min(limit, left));
    ++result_.runs;
    if (run.end == RunEnd::halted) throw SearchStop{run.cause};
    if (run.end == RunEnd::timed_out && left < limit) throw SearchStop{"the budget was spent"};
    return run;
  }

  // Nothing if it failed. A candidate is then dropped, and one that has won after a second try.
  std::optional<double> measure(Configuration& config) {
    RunResult run = run_within_budget(config);
    if (config.is_proven && (run.end == RunEnd::failed || run.end == RunEnd::timed_out))
      run = run_within_budget(config);
    if (!config.candidate) {
      if (run.end != RunEnd::finished) throw SearchStop{"the command itself failed twice: " + run.cause};
      baseline_times_.push_back(run.seconds);
    } else {
      TriedCandidate& tried = result_.tried[*config.candidate];
      ++tried.runs;
      if (run.end != RunEnd::finished) {
        tried.outcome = run.end == RunEnd::failed ? CandidateOutcome::failed : CandidateOutcome::timed_out;
        if (run.end == RunEnd::differs) tried.outcome = CandidateOutcome::differs;
        tried.gain.reset();
        tried.cause = run.cause;
        config.is_dropped = true;
        return std::nullopt;
      }
    }
    config.wall_seconds = run.wall_seconds;
    config.is_compared = run.is_compared;
    if (config.best_seconds == 0 || run.seconds < config.best_seconds) config.best_seconds = run.seconds;
    return run.seconds;
  }

  void drop_failed_winners() {
    // Those after it contain its settings.
    const auto failed = std::ranges::find_if(accepted_, &Configuration::is_dropped);
    for (auto later = failed; later != accepted_.end(); ++later)
      set_outcome(*later, CandidateOutcome::unconfirmed, later->gain_of_its_own);
    accepted_.erase(failed, accepted_.end());
  }

  std::vector<Configuration> configs_of(const std::string& group) {
    const Configuration& incumbent = accepted_.back();
    std::vector<Configuration> configs;
    for (std::size_t index = 0; index < candidates_.size(); ++index) {
      if (candidates_[index].group != group) continue;
      const Environment changes = candidates_[index].changes_to(overlaid(in_effect_, incumbent.changes));
      result_.tried[index].outcome =
          changes.empty() ? CandidateOutcome::no_effect : CandidateOutcome::not_reached;
      if (!changes.empty())
        configs.push_back(
            {candidates_[index].name, overlaid(incumbent.changes, changes), index, incumbent.wall_seconds});
    }
    return configs;
  }

  // So many runs at the present speed, and then so many pairs with a challenger of this gain.
  bool can_afford(std::size_t runs, std::size_t pairs, double gain) const {
    const double cost = static_cast<double>(runs) + static_cast<double>(pairs) * (1 + 1 / gain);
    return cost * accepted_.back().wall_seconds <= runner_.seconds_left();
  }

  double apparent_gain(const Configuration& config) const {
    return config.is_dropped || config.best_seconds == 0
               ? 0
               : accepted_.back().best_seconds / config.best_seconds;
  }

  void set_outcome(const Configuration& config, CandidateOutcome outcome, double gain) {
    if (config.is_dropped || !config.candidate) return;
    result_.tried[*config.candidate].outcome = outcome;
    result_.tried[*config.candidate].gain = gain;
  }

  void record_apparent_gain(const Configuration& config) {
    const double gain = apparent_gain(config);
    if (gain > 0)
      set_outcome(config, gain >= kLeastGain ? CandidateOutcome::unconfirmed : CandidateOutcome::no_gain,
                  gain);
  }

  // The second runs go in the reverse order, so that a drift favours nobody.
  void screen(std::vector<Configuration>& configs) {
    double best_gain = 1;
    for (Configuration& config : configs) {
      const bool is_last_chance =
          can_afford(0, kLeastPairs, best_gain) && !can_afford(1, kPairsToConfirm, best_gain);
      if (best_gain >= kLeastGain && is_last_chance) return;
      measure(config);
      record_apparent_gain(config);
      best_gain = std::max(best_gain, apparent_gain(config));
    }
    std::vector<Configuration*> close;
    for (auto config = configs.rbegin(); config != configs.rend(); ++config) {
      if (apparent_gain(*config) * kWorthASecondRun >= best_gain) close.push_back(&*config);
    }
    if (kWorthASecondRun >= best_gain) close.push_back(&accepted_.back());
    const std::size_t waiting =
        std::ranges::count(result_.tried, CandidateOutcome::not_reached, &TriedCandidate::outcome);
    if (close.size() < 2 || !can_afford(close.size() + waiting, kPairsToConfirm, best_gain)) return;
    for (Configuration* config : close) measure(*config);
    for (const Configuration& config : configs) record_apparent_gain(config);
  }

  // Who goes first alternates. False if one of them failed.
  bool add_pair(Configuration& before, Configuration& after, PairedRuns& pairs) {
    const bool is_swapped = pairs.size() % 2 == 1;
    const std::optional<double> first = measure(is_swapped ? before : after);
    if (!first) return false;
    const std::optional<double> second = measure(is_swapped ? after : before);
    if (!second) return false;
    pairs.before.push_back(is_swapped ? *first : *second);
    pairs.after.push_back(is_swapped ? *second : *first);
    return true;
  }

  // The verdict stays open only if one of them failed.
  PairedRuns compare(Configuration& before, Configuration& after) {
    PairedRuns pairs{false_positives_};
    while (pairs.verdict() == GainVerdict::open) {
      if (!add_pair(before, after, pairs)) break;
    }
    return pairs;
  }

  // With budget to spare, a winner must show half of its gain once more. One that won by chance seldom does.
  bool last_winner_holds() {
    Configuration& winner = accepted_.back();
    if (winner.is_dropped) return false;
    if (!can_afford(0, kPairsToRecheck + 1, 1 / winner.gain_of_its_own)) return true;
    PairedRuns pairs;
    while (pairs.size() < kPairsToRecheck) {
      if (!add_pair(accepted_[accepted_.size() - 2], winner, pairs)) {
        set_outcome(winner, CandidateOutcome::unconfirmed, winner.gain_of_its_own);
        return false;
      }
    }
    if (pairs.gain() >= std::sqrt(winner.gain_of_its_own)) return true;
    set_outcome(winner, CandidateOutcome::no_gain, pairs.gain());
    return false;
  }

  // It must beat the winners so far, or it would only take the credit of them.
  bool confirm(Configuration& challenger) {
    const PairedRuns pairs = compare(accepted_.back(), challenger);
    if (pairs.verdict() == GainVerdict::open) return false;
    challenger.gain_of_its_own = pairs.gain();
    const bool adds_to_others = pairs.verdict() == GainVerdict::real && accepted_.size() > 1;
    challenger.against_baseline = adds_to_others ? compare(accepted_.front(), challenger) : pairs;
    challenger.is_proven = challenger.against_baseline.verdict() == GainVerdict::real;
    set_outcome(challenger, challenger.is_proven ? CandidateOutcome::faster : CandidateOutcome::no_gain,
                pairs.gain());
    false_positives_ += challenger.is_proven ? 0 : 1;
    return challenger.is_proven;
  }

  void try_group(const std::string& group) {
    std::vector<Configuration> configs;
    do {
      drop_failed_winners();
      configs = configs_of(group);
      if (configs.empty()) return;
      accepted_.back().best_seconds = 0;
    } while (!measure(accepted_.back()));
    screen(configs);

    std::vector<std::pair<double, Configuration*>> challengers;
    for (Configuration& config : configs) {
      if (apparent_gain(config) >= kLeastGain) challengers.emplace_back(-apparent_gain(config), &config);
    }
    std::ranges::sort(challengers);
    for (std::size_t rank = 0; rank < std::min(challengers.size(), kChallengersOfAGroup); ++rank) {
      if (accepted_.back().is_dropped) return;
      if (!confirm(*challengers[rank].second)) continue;
      accepted_.push_back(*challengers[rank].second);
      break;
    }
    for (const auto& [gain, config] : challengers) {
      if (config->candidate && result_.tried[*config->candidate].outcome == CandidateOutcome::unconfirmed)
        set_outcome(*config, CandidateOutcome::no_gain, -gain);
    }
  }

  const std::vector<TuneCandidate>& candidates_;
  const Environment& in_effect_;
  JobRunner& runner_;
  // The baseline, and then each winner on top of those before it.
  std::vector<Configuration> accepted_{{.name = "the command as it is", .is_proven = true}};
  std::vector<double> baseline_times_;
  std::size_t false_positives_ = 0;
  SearchResult result_;
};

}  // namespace

std::size_t planned_runs(const std::vector<TuneCandidate>& candidates, const Environment& in_effect) {
  const std::vector<TuneCandidate> active = with_effect(candidates, in_effect);
  return 1 + 2 * (active.size() + groups_of(active).size());
}

SearchResult search_settings(const std::vector<TuneCandidate>& candidates, const Environment& in_effect,
                             JobRunner& runner) {
  return SettingsSearch(candidates, in_effect, runner).run();
}

}  // namespace carpool::tool
