// Takes the groups of candidates one after another, each on top of the winners so far.
//
// One or two runs of each candidate only pick a challenger, and the luckiest of many looks better than it is.
// So a challenger wins only on fresh pairs of runs, and only those are reported. Whenever the budget ends,
// the answer stands.
#pragma once

#include <cstdint>

#include "tool/tune/candidates.h"

namespace carpool::tool {

// Two pairs say too little about their own scatter.
constexpr std::size_t kLeastPairs = 3;
// Chance alone wins ten pairs in a row once in 1,024 times.
constexpr std::size_t kMostPairs = 10;
// Less is not worth a line in a job script, and seldom lasts from one allocation to the next.
constexpr double kLeastGain = 1.03;

enum class GainVerdict : std::uint8_t { open, real, noise };

// Whether one setting is faster than another, from pairs of runs that were made side by side.
struct PairedRuns {
  std::size_t false_positives = 0;  // Before this one, in the same search.
  std::vector<double> before{};
  std::vector<double> after{};

  std::size_t size() const { return after.size(); }
  // The time before over the time after: its median, and its range.
  double gain() const;
  std::array<double, 2> spread() const;
  GainVerdict verdict() const;
};

// `halted` is no fault of the settings: a signal came, or the reset command failed.
enum class RunEnd : std::uint8_t { finished, failed, differs, timed_out, halted };

struct RunResult {
  RunEnd end{};
  double seconds = 0;  // What is compared: the wall time, or the metric.
  double wall_seconds = 0;
  std::string cause{};
  bool is_compared = false;  // The job gives results, and they were those of the command itself.
};

// Tests replace the real processes and the clock.
class JobRunner {
 public:
  virtual ~JobRunner() = default;
  virtual RunResult run(const std::string& name, const Environment& changes, double limit_seconds) = 0;
  virtual double seconds_left() const = 0;
};

enum class CandidateOutcome : std::uint8_t {
  not_reached,
  no_effect,
  failed,
  differs,
  timed_out,
  no_gain,
  unconfirmed,
  faster
};

struct TriedCandidate {
  TuneCandidate candidate;
  CandidateOutcome outcome{};
  std::optional<double> gain{};  // Over the winners before it.
  std::size_t runs = 0;
  std::string cause{};
};

struct BestSettings {
  std::vector<std::size_t> winners;  // Indices of the candidates.
  Environment changes;
  PairedRuns against_baseline;
  bool is_compared = false;
};

struct SearchResult {
  double baseline_seconds = 0;
  std::optional<BestSettings> best;
  std::vector<TriedCandidate> tried;
  std::size_t runs = 0;
  std::string cut_short;  // Why, if it was.
};

// The most that picking the challengers takes. Each challenger then takes its pairs.
std::size_t planned_runs(const std::vector<TuneCandidate>& candidates, const Environment& in_effect);

// Throws Error if the first run fails, or outlasts the budget.
SearchResult search_settings(const std::vector<TuneCandidate>& candidates, const Environment& in_effect,
                             JobRunner& runner);

}  // namespace carpool::tool
