#include "tool/tune/search.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "common/error.h"
#include "common/format.h"
#include "common/statistics.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {
namespace {

// A candidate that takes twice the usual time will not win, whether or not it hangs.
constexpr double kPatienceWithCandidates = 2;
// Settings that have worked are given up only for more than a busy machine explains.
constexpr double kPatienceWithProven = 5;
// On top of both, since a launch alone varies by a second or so.
constexpr double kLaunchSeconds = 2;
// One unlucky run can cost this much, so all that are this close to the fastest get another.
constexpr double kWorthASecondRun = 1.5;
// If the fastest was only lucky, the next may still be a gain.
constexpr std::size_t kLeadsOfAGroup = 2;
// What a clear lead needs as a rule. The budget for it is kept back.
constexpr std::size_t kPairsToConfirm = kLeastPairs + 2;

// Few, since they need not prove a gain again, and even, so that each side goes first as often.
constexpr std::size_t kPairsToRecheck = 4;

struct SearchStop {
  std::string reason;
};

// Settings that can be run, and what they have shown.
struct Entrant {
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
      result_.tried.push_back({candidate, is_idle ? CandidateFate::no_effect : CandidateFate::not_reached});
    }
  }

  SearchResult run() {
    try {
      warm_up();
      for (const std::string& group : groups_of(candidates_)) try_group(group);
      while (ladder_.size() > 1 && !last_winner_holds()) ladder_.pop_back();
    } catch (const SearchStop& stop) {
      result_.cut_short = stop.reason;
    }
    drop_failed_winners();
    if (!baseline_times_.empty()) result_.baseline_seconds = median(baseline_times_);
    if (ladder_.size() == 1) return result_;
    result_.best = {{}, ladder_.back().changes, ladder_.back().against_baseline, ladder_.back().is_compared};
    for (const Entrant& winner : ladder_) {
      if (winner.candidate) result_.best->winners.push_back(*winner.candidate);
    }
    result_.baseline_seconds = median(ladder_.back().against_baseline.before);
    return result_;
  }

 private:
  // The first run fills the caches, so nothing is compared with it.
  void warm_up() {
    const double budget = runner_.seconds_left();
    const RunResult first = runner_.run(ladder_.front().name, {}, budget);
    result_.runs = 1;
    if (first.end == RunEnd::timed_out)
      throw Error(
          formatted("the command did not finish within the budget of {}; give a larger --budget, or a "
                    "shorter job",
                    say_seconds(budget)));
    if (first.end == RunEnd::failed) throw Error("the command fails as it is: " + first.cause);
    if (first.end == RunEnd::halted) throw Error(first.cause);
    ladder_.front().wall_seconds = first.wall_seconds;
    result_.baseline_seconds = first.seconds;
  }

  RunResult run_within_budget(const Entrant& entrant) {
    const double left = runner_.seconds_left();
    if (entrant.wall_seconds > left) throw SearchStop{"the budget was spent"};
    const double patience = entrant.is_proven ? kPatienceWithProven : kPatienceWithCandidates;
    const double limit =
        patience * std::max(entrant.wall_seconds, ladder_.back().wall_seconds) + kLaunchSeconds;
    RunResult run = runner_.run(entrant.name, entrant.changes, std::min(limit, left));
    ++result_.runs;
    if (run.end == RunEnd::halted) throw SearchStop{run.cause};
    if (run.end == RunEnd::timed_out && left < limit) throw SearchStop{"the budget was spent"};
    return run;
  }

  // Nothing if it failed. A candidate is then dropped, and one that has won after a second try.
  std::optional<double> measure(Entrant& entrant) {
    RunResult run = run_within_budget(entrant);
    if (entrant.is_proven && (run.end == RunEnd::failed || run.end == RunEnd::timed_out))
      run = run_within_budget(entrant);
    if (!entrant.candidate) {
      if (run.end != RunEnd::finished) throw SearchStop{"the command itself failed twice: " + run.cause};
      baseline_times_.push_back(run.seconds);
    } else {
      TriedCandidate& tried = result_.tried[*entrant.candidate];
      ++tried.runs;
      if (run.end != RunEnd::finished) {
        tried.fate = run.end == RunEnd::failed ? CandidateFate::failed : CandidateFate::timed_out;
        if (run.end == RunEnd::differs) tried.fate = CandidateFate::differs;
        tried.gain.reset();
        tried.cause = run.cause;
        entrant.is_dropped = true;
        return std::nullopt;
      }
    }
    entrant.wall_seconds = run.wall_seconds;
    entrant.is_compared = run.is_compared;
    if (entrant.best_seconds == 0 || run.seconds < entrant.best_seconds) entrant.best_seconds = run.seconds;
    return run.seconds;
  }

  void drop_failed_winners() {
    // Those after it contain its settings.
    const auto failed = std::find_if(ladder_.begin(), ladder_.end(), std::mem_fn(&Entrant::is_dropped));
    for (auto later = failed; later != ladder_.end(); ++later)
      set_fate(*later, CandidateFate::unconfirmed, later->gain_of_its_own);
    ladder_.erase(failed, ladder_.end());
  }

  std::vector<Entrant> entrants_of(const std::string& group) {
    const Entrant& holder = ladder_.back();
    std::vector<Entrant> entrants;
    for (std::size_t index = 0; index < candidates_.size(); ++index) {
      if (candidates_[index].group != group) continue;
      const Environment changes = candidates_[index].changes_to(overlaid(in_effect_, holder.changes));
      result_.tried[index].fate = changes.empty() ? CandidateFate::no_effect : CandidateFate::not_reached;
      if (!changes.empty())
        entrants.push_back(
            {candidates_[index].name, overlaid(holder.changes, changes), index, holder.wall_seconds});
    }
    return entrants;
  }

  // So many runs at the present pace, and then so many pairs with a lead.
  bool can_afford(std::size_t runs, std::size_t pairs, double lead) const {
    const double paces = static_cast<double>(runs) + static_cast<double>(pairs) * (1 + 1 / lead);
    return paces * ladder_.back().wall_seconds <= runner_.seconds_left();
  }

  double lead_of(const Entrant& entrant) const {
    return entrant.is_dropped || entrant.best_seconds == 0
               ? 0
               : ladder_.back().best_seconds / entrant.best_seconds;
  }

  void set_fate(const Entrant& entrant, CandidateFate fate, double gain) {
    if (entrant.is_dropped || !entrant.candidate) return;
    result_.tried[*entrant.candidate].fate = fate;
    result_.tried[*entrant.candidate].gain = gain;
  }

  void record_lead(const Entrant& entrant) {
    const double lead = lead_of(entrant);
    if (lead > 0)
      set_fate(entrant, lead >= kLeastGain ? CandidateFate::unconfirmed : CandidateFate::no_gain, lead);
  }

  // The second runs go in the reverse order, so that a drift favours nobody.
  void screen(std::vector<Entrant>& entrants) {
    double best_lead = 1;
    for (Entrant& entrant : entrants) {
      const bool is_last_chance =
          can_afford(0, kLeastPairs, best_lead) && !can_afford(1, kPairsToConfirm, best_lead);
      if (best_lead >= kLeastGain && is_last_chance) return;
      measure(entrant);
      record_lead(entrant);
      best_lead = std::max(best_lead, lead_of(entrant));
    }
    std::vector<Entrant*> close;
    for (auto entrant = entrants.rbegin(); entrant != entrants.rend(); ++entrant) {
      if (lead_of(*entrant) * kWorthASecondRun >= best_lead) close.push_back(&*entrant);
    }
    if (kWorthASecondRun >= best_lead) close.push_back(&ladder_.back());
    const auto is_waiting = [](const TriedCandidate& tried) {
      return tried.fate == CandidateFate::not_reached;
    };
    const std::size_t waiting = std::count_if(result_.tried.begin(), result_.tried.end(), is_waiting);
    if (close.size() < 2 || !can_afford(close.size() + waiting, kPairsToConfirm, best_lead)) return;
    for (Entrant* entrant : close) measure(*entrant);
    for (const Entrant& entrant : entrants) record_lead(entrant);
  }

  // Who goes first alternates. False if one of them failed.
  bool add_pair(Entrant& before, Entrant& after, PairedRuns& pairs) {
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
  PairedRuns compare(Entrant& before, Entrant& after) {
    PairedRuns pairs{false_leads_};
    while (pairs.verdict() == GainVerdict::open) {
      if (!add_pair(before, after, pairs)) break;
    }
    return pairs;
  }

  // With budget to spare, a winner must show half of its gain once more. One that won by chance seldom does.
  bool last_winner_holds() {
    Entrant& winner = ladder_.back();
    if (winner.is_dropped) return false;
    if (!can_afford(0, kPairsToRecheck + 1, 1 / winner.gain_of_its_own)) return true;
    PairedRuns pairs;
    while (pairs.size() < kPairsToRecheck) {
      if (!add_pair(ladder_[ladder_.size() - 2], winner, pairs)) {
        set_fate(winner, CandidateFate::unconfirmed, winner.gain_of_its_own);
        return false;
      }
    }
    if (pairs.gain() >= std::sqrt(winner.gain_of_its_own)) return true;
    set_fate(winner, CandidateFate::no_gain, pairs.gain());
    return false;
  }

  // It must beat the winners so far, or it would only ride along with them.
  bool confirm(Entrant& lead) {
    const PairedRuns pairs = compare(ladder_.back(), lead);
    if (pairs.verdict() == GainVerdict::open) return false;
    lead.gain_of_its_own = pairs.gain();
    const bool adds_to_others = pairs.verdict() == GainVerdict::real && ladder_.size() > 1;
    lead.against_baseline = adds_to_others ? compare(ladder_.front(), lead) : pairs;
    lead.is_proven = lead.against_baseline.verdict() == GainVerdict::real;
    set_fate(lead, lead.is_proven ? CandidateFate::faster : CandidateFate::no_gain, pairs.gain());
    false_leads_ += lead.is_proven ? 0 : 1;
    return lead.is_proven;
  }

  void try_group(const std::string& group) {
    std::vector<Entrant> entrants;
    do {
      drop_failed_winners();
      entrants = entrants_of(group);
      if (entrants.empty()) return;
      ladder_.back().best_seconds = 0;
    } while (!measure(ladder_.back()));
    screen(entrants);

    std::vector<std::pair<double, Entrant*>> leads;
    for (Entrant& entrant : entrants) {
      if (lead_of(entrant) >= kLeastGain) leads.emplace_back(-lead_of(entrant), &entrant);
    }
    std::sort(leads.begin(), leads.end());
    for (std::size_t place = 0; place < std::min(leads.size(), kLeadsOfAGroup); ++place) {
      if (ladder_.back().is_dropped) return;
      if (!confirm(*leads[place].second)) continue;
      ladder_.push_back(*leads[place].second);
      break;
    }
    for (const auto& [lead, entrant] : leads) {
      if (entrant->candidate && result_.tried[*entrant->candidate].fate == CandidateFate::unconfirmed)
        set_fate(*entrant, CandidateFate::no_gain, -lead);
    }
  }

  const std::vector<TuneCandidate>& candidates_;
  const Environment& in_effect_;
  JobRunner& runner_;
  // The baseline, and then each winner on top of those before it.
  std::vector<Entrant> ladder_{{.name = "the command as it is", .is_proven = true}};
  std::vector<double> baseline_times_;
  std::size_t false_leads_ = 0;
  SearchResult result_;
};

}  // namespace

std::size_t planned_runs(const std::vector<TuneCandidate>& candidates, const Environment& in_effect) {
  std::vector<TuneCandidate> active = candidates;
  std::erase_if(active,
                [&](const TuneCandidate& candidate) { return candidate.changes_to(in_effect).empty(); });
  return 1 + 2 * (active.size() + groups_of(active).size());
}

SearchResult search_settings(const std::vector<TuneCandidate>& candidates, const Environment& in_effect,
                             JobRunner& runner) {
  return SettingsSearch(candidates, in_effect, runner).run();
}

}  // namespace carpool::tool
