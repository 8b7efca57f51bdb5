// Makes the runs that the search asks for, and shows each on standard error.
#pragma once

#include "tool/tune/job_results.h"
#include "tool/tune/metric.h"
#include "tool/tune/search.h"
#include "tool/tune/tuned_job.h"

namespace carpool::tool {

struct TuneOptions {
  double budget_seconds = 0;
  std::string before;  // A shell command, or nothing.
  std::optional<OutputMetric> metric;
  std::optional<OutputMetric> ignored{};  // Lines and files that are no results.
  bool may_overwrite = false;
};

class ProcessRunner final : public JobRunner {
 public:
  ProcessRunner(const TunedJob& job, const TuneOptions& options);

  RunResult run(const std::string& name, const Environment& changes, double limit_seconds) override;
  double seconds_left() const override { return options_.budget_seconds - (steady_seconds() - start_); }

 private:
  std::optional<RunResult> reset() const;
  RunResult result_of(const Execution& execution);
  std::string result_in(std::string_view line) const;
  void compare(const Execution& execution, const std::optional<JobFiles>& files_before,
               const Environment& changes, RunResult& result);
  void comment_on_first(const RunResult& result, double cost_seconds) const;

  const TunedJob& job_;
  const TuneOptions& options_;
  ReplayedInput input_;  // Before the signals are held, so that Ctrl-C ends the wait for it.
  HeldSignals signals_;
  // After the signals, so that they are put back before one ends the process.
  std::optional<SavedFiles> saved_;
  double start_ = 0;
  std::size_t runs_ = 0;
  struct {
    double seconds = 0;
    std::set<std::string_view> signs{};  // Of failure, in its output.
    std::set<std::string_view> hints{};
  } first_;
  // What all runs of the command itself have in common.
  std::optional<JobResults> usual_results_;
  std::optional<JobResults> usual_errors_;
};

// "90 s", "10 min" or "2.5 h"
std::string say_duration(double seconds);

}  // namespace carpool::tool
