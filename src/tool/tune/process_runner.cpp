#include "tool/tune/process_runner.h"

#include "common/error.h"
#include "common/format.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/findings/phrases.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

// The first line that sounds like a cause, since launchers end with paragraphs of advice. Else the last.
std::string line_with_cause_in(std::string_view output) {
  constexpr std::size_t kLongest = 160;
  std::string line;
  for (const std::string_view text : split(output, '\n')) {
    if (text.find_first_not_of(" \t\r-=*") == std::string_view::npos) continue;
    line = trimmed(text).substr(0, kLongest);
    if (contains_any(lower_case(line), {"error", "cannot", "could not", "unable", "fatal", "not found",
                                        "no such", "not enough", "no components", "as root"}))
      break;
  }
  return printable(without_unknown_values(line));
}

std::string cause_of(const Execution& execution) {
  const std::string line = line_with_cause_in(execution.printed());
  return line.empty() ? execution.failure : formatted("{} ({})", execution.failure, line);
}

// A run that is this much quicker than the first may have skipped its work.
constexpr double kSuspectGain = 2;

// A script may exit with 0 after its job has died, and that run would be the fastest of all.
std::set<std::string_view> signs_of_failure_in(std::string_view output) {
  std::set<std::string_view> signs{
      "An error occurred in MPI_",
      "No components were able to be opened",
      "MPI_ABORT was invoked",
      "exited on signal",
      "non-zero exit code",
      "exited with non-zero status",
      "Fatal error in",
      "called MPI_Abort",
      "BAD TERMINATION",
      "srun: error:",
      "does not support mixing these two methods",
  };
  std::erase_if(signs, [&](std::string_view sign) { return !has(output, sign); });
  return signs;
}

// Sound programs print these too, so they count only in a run that is far too quick.
std::set<std::string_view> hints_of_failure_in(std::string_view output) {
  std::set<std::string_view> hints{"error",  "cannot",    "could not", "unable",      "fatal",
                                   "failed", "not found", "abort",     "segmentation"};
  std::erase_if(hints, [text = lower_case(output)](std::string_view hint) { return !has(text, hint); });
  return hints;
}

RunResult interrupted_run() { return {.end = RunEnd::halted, .cause = "it was interrupted"}; }

}  // namespace

std::string say_duration(double seconds) {
  if (seconds < 120) return formatted("{:.3g} s", seconds);
  return seconds < 7200 ? formatted("{:.3g} min", seconds / 60) : formatted("{:.3g} h", seconds / 3600);
}

ProcessRunner::ProcessRunner(const TunedJob& job, const TuneOptions& options) : job_(job), options_(options) {
  if (!options.may_overwrite) saved_.emplace(job.command());
  start_ = steady_seconds();
}

// Nothing if the run can go ahead.
std::optional<RunResult> ProcessRunner::reset() const {
  if (signals_.has_arrived()) return interrupted_run();
  if (options_.before.empty()) return std::nullopt;
  const Execution execution = execute({{"/bin/sh", "-c", options_.before}, {}}, seconds_left(), -1, signals_);
  if (signals_.has_arrived()) return interrupted_run();
  if (execution.failure.empty()) return std::nullopt;
  return RunResult{.end = RunEnd::halted,
                   .cause = execution.was_ended ? "the budget ended during the --before command"
                                                : "the --before command failed: " + cause_of(execution)};
}

RunResult ProcessRunner::result_of(const Execution& execution) {
  const double wall = execution.seconds;
  if (signals_.has_arrived()) return interrupted_run();
  if (execution.was_ended) return {RunEnd::timed_out, 0, wall, "ended after " + say_seconds(wall)};
  if (!execution.failure.empty()) return {RunEnd::failed, 0, wall, cause_of(execution)};
  const std::string printed = execution.printed();
  std::set<std::string_view> signs = signs_of_failure_in(printed);
  if (runs_ == 1) first_ = {wall, signs, hints_of_failure_in(printed)};
  if (wall * kSuspectGain < first_.seconds) signs.merge(hints_of_failure_in(printed));
  for (const std::string_view sign : signs) {
    if (!first_.signs.contains(sign) && !first_.hints.contains(sign))
      return {RunEnd::failed, 0, wall, formatted("its output says '{}'", sign)};
  }
  try {
    return {RunEnd::finished, options_.metric ? options_.metric->seconds_in(printed) : wall, wall};
  } catch (const Error& error) {
    // In the first run the pattern is at fault, and later the candidate.
    return {runs_ == 1 ? RunEnd::halted : RunEnd::failed, 0, wall, printable(error.what())};
  }
}

std::string ProcessRunner::result_in(std::string_view line) const {
  if (options_.ignored && options_.ignored->matches(line)) return "";
  return options_.metric ? options_.metric->without_figure(line) : std::string(line);
}

void ProcessRunner::compare(const Execution& execution, const std::optional<JobFiles>& files_before,
                            const Environment& changes, RunResult& result) {
  const auto filter = [this](std::string_view line) { return result_in(line); };
  JobResults results;
  results.add_text("its output", execution.output, filter);
  std::optional<JobFiles> files = files_before ? list_job_files(job_.command()) : std::nullopt;
  if (files) {
    files->erase(job_.summary_file());
    results.add_files(*files_before, *files, filter);
  }
  JobResults errors;
  errors.add_text("its error output", execution.errors, filter);
  if (changes.empty()) {
    if (!usual_results_) usual_results_ = results;
    if (!usual_errors_) usual_errors_ = errors;
    usual_results_->keep_common_with(results);
    usual_errors_->keep_common_with(errors);
    return;
  }
  const Environment changed = job_.invocation(changes).environment;
  const auto echoes = [&](std::string_view line) { return job_.echoes_a_setting(line, changed); };
  std::optional<std::string> difference =
      usual_results_->difference_in(results, !job_.reorders_sums(changes), echoes);
  // Warnings come and go with the settings, so they count only in a run that is far too quick.
  if (!difference && result.wall_seconds * kSuspectGain < first_.seconds)
    difference = usual_errors_->difference_in(errors, false, echoes);
  if (difference) result = {RunEnd::differs, 0, result.wall_seconds, printable(*difference)};
  result.is_compared = !difference && !usual_results_->is_empty();
}

void ProcessRunner::comment_on_first(const RunResult& result, double cost_seconds) const {
  const double runs = std::max(0.0, seconds_left()) / cost_seconds;
  const auto planned =
      static_cast<double>(planned_runs(job_.candidates(), job_.in_effect()) + 2 * kLeastPairs);
  warn(runs >= planned
           ? formatted("at this pace the search takes about {}", say_duration(planned * cost_seconds))
           : formatted("at this pace the budget allows {} more; the whole search needs about {}",
                       counted(static_cast<std::size_t>(runs), "run"), say_duration(planned * cost_seconds)));
  if (!first_.signs.empty())
    warn(formatted("the command exits with 0, but its output says '{}'; check that it works",
                   *first_.signs.begin()));
  if (result.seconds > result.wall_seconds) {
    warn(formatted(
        "the metric is more than the {} that the run took. Smaller counts as better; if it is a rate, "
        "or not in seconds, say so with --metric-unit",
        say_seconds(result.wall_seconds)));
  }
}

RunResult ProcessRunner::run(const std::string& name, const Environment& changes, double limit_seconds) {
  const double left = seconds_left();
  if (const std::optional<RunResult> halt = reset()) return *halt;
  const std::string title = formatted("run {}, {} left: {}", ++runs_, say_duration(left), printable(name));
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (is_terminal) std::fputs(formatted("carpool: {} ...", title).c_str(), stderr);
  const std::optional<JobFiles> files = list_job_files(job_.command());
  if (files) wait_for_later_file_time(*files);
  const double limit = std::min(limit_seconds, seconds_left());
  const Execution execution = execute(job_.invocation(changes), limit, input_.rewound(), signals_);
  RunResult result = result_of(execution);
  if (result.end == RunEnd::finished) compare(execution, files, changes, result);
  if (is_terminal) std::fputs("\r\033[K", stderr);
  const bool is_finished = result.end == RunEnd::finished;
  if (is_finished || runs_ > 1)
    warn(formatted("{}: {}", title, is_finished ? say_exact_seconds(result.seconds) : result.cause));
  if (is_finished && runs_ == 1) comment_on_first(result, left - seconds_left());
  // The reset took time that the search had counted on for the run.
  if (result.end == RunEnd::timed_out && limit < limit_seconds && runs_ > 1)
    return {.end = RunEnd::halted, .cause = "the budget was spent"};
  return result;
}

}  // namespace carpool::tool
