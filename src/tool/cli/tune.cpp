#include <memory>

#include "common/back_ends.h"
#include "common/format.h"
#include "common/sys/output_file.h"
#include "common/sys/small_file.h"
#include "tool/cli/commands.h"
#include "tool/render/formats.h"

namespace carpool::tool {
namespace {

struct TuneArgs {
  Args command;
  std::string budget = "10m";
  TuneOptions options;  // Those that need no parsing.
  std::optional<std::string> metric;
  std::string metric_unit = "s";
  std::string mpi;
  std::string only;
  std::string candidates;
  std::optional<std::string> ignore;
  bool is_dry_run = false;
  bool may_reorder_sums = false;
  bool wants_json = false;
};

TuneOptions tune_options_in(const TuneArgs& args) {
  TuneOptions options = args.options;
  options.budget_seconds = with_context("--budget", [&] { return parse_duration(args.budget); });
  const auto unit = choice_option<MetricUnit>("--metric-unit", args.metric_unit, kMetricUnitNames);
  if (args.metric)
    options.metric = with_context("--metric", [&] { return OutputMetric(*args.metric, unit); });
  if (args.ignore)
    options.ignored = with_context("--ignore", [&] { return OutputMetric(*args.ignore, unit); });
  return options;
}

std::vector<TuneCandidate> candidates_in(const TuneArgs& args) {
  std::vector<TuneCandidate> candidates = with_context(args.candidates, [&] {
    if (args.candidates.empty()) return built_in_candidates();
    if (access(args.candidates.c_str(), R_OK) != 0) throw Error(describe_errno());
    return parse_candidates(read_small_file(args.candidates));
  });
  if (args.only.empty()) return candidates;
  const Args groups = groups_of(candidates);
  const std::vector<std::string_view> names(groups.begin(), groups.end());
  std::set<std::string> chosen;
  for (const std::string_view name : split(args.only, ','))
    chosen.insert(groups[choice_option<std::size_t>("--only", name, names)]);
  return filtered(candidates, [&](const TuneCandidate& one) { return chosen.contains(one.group); });
}

TunedJob tuned_job_in(const TuneArgs& args) {
  if (args.command.empty()) throw Error("tune needs a command: carpool tune -- mpiexec -n 64 ./app");
  std::vector<TuneCandidate> candidates = candidates_in(args);
  std::optional<MpiFamily> named;
  if (!args.mpi.empty()) named = choice_option<MpiFamily>("--mpi", args.mpi, kMpiFamilyNames);
  std::error_code ignored;
  TuningHost host{own_environment(), built_back_ends(), library_path(),
                  std::filesystem::exists("/sys/class/cxi", ignored), args.may_reorder_sums};
  if (!find_program(args.command.front(), host.environment))
    throw Error(formatted("cannot run {}: {}", args.command.front(), describe_errno(ENOENT)));
  JobCommand command(args.command);
  if (starts_with_any(std::filesystem::path(args.command.front()).filename().native(), {"sbatch", "qsub"}))
    throw Error("that command only queues the job; run carpool tune inside the job's script");
  MpiInUse mpi = find_mpi_in_use(command, host.environment, named, built_back_ends());
  return {std::move(command), std::move(mpi), std::move(host), std::move(candidates)};
}

void run_tune(const TuneArgs& args) {
  const TuneOptions options = tune_options_in(args);
  const TunedJob job = tuned_job_in(args);
  if (args.is_dry_run)
    return fmt::print("{}", args.wants_json ? dry_run_json(job, options) : dry_run_text(job, options));
  if (planned_runs(job.candidates(), job.in_effect()) == 1)
    throw Error(
        formatted("no candidate would change anything for this command and its MPI, so nothing was run{}",
                  args.may_reorder_sums ? "" : "; those that change sums need --reorder-sums"));
  fmt::print(stderr, "{}\n", tuning_plan_text(job, options));
  ProcessRunner runner(job, options);
  const SearchResult result = search_settings(job.candidates(), job.in_effect(), runner);
  fmt::print("{}", args.wants_json ? as_json(job, result) : as_text(job, result));
  // A signal that the runner has held back ends the process when the runner goes.
  flush_standard_output();
}

}  // namespace

void add_tune_command(CLI::App& app, Args& all_args) {
  const auto args = std::make_shared<TuneArgs>();
  CLI::App* tune =
      app.add_subcommand("tune", "Rerun a command many times, to find its MPI's fastest settings");
  tune->footer(
      "After the options: -- LAUNCHER [ARG...]\n"
      "It names the fastest candidate, if any beats the noise. One that changes the job's results cannot "
      "win.\n"
      "Files under the working directory that the runs overwrite are restored.");
  add_option(*tune, "--budget", "TIME", args->budget,
             "The time for all runs together, such as 90s or 2h. The default is " + args->budget);
  tune->add_flag("--dry-run", args->is_dry_run, "Show what would be tried, and run nothing");
  add_option(*tune, "--before", "COMMAND", args->options.before,
             "A shell command that resets the job's files before each run");
  add_option(*tune, "--metric", "REGEX", args->metric,
             "Compare the figure that this matches in the job's output, and not the wall time");
  add_option(*tune, "--metric-unit", "s|ms|us|rate", args->metric_unit,
             "The unit of that figure. The default is s. For a rate, larger is better");
  add_option(*tune, "--ignore", "REGEX", args->ignore,
             "Output lines and file names that may differ between candidates");
  tune->add_flag("--reorder-sums", args->may_reorder_sums,
                 "Also try algorithms that change the last bits of floating-point sums");
  tune->add_flag("--overwrite", args->options.may_overwrite, "Do not save and restore the job's files");
  add_option(*tune, "--only", "GROUP,...", args->only, "Try only these groups of candidates");
  add_option(*tune, "--candidates", "FILE", args->candidates,
             "Try the candidates in this file in place of the built-in ones");
  add_option(*tune, "--mpi", "NAME", args->mpi,
             formatted("The job's MPI, if it cannot be detected: {}", fmt::join(kMpiFamilyNames, ", ")));
  add_json_flag(*tune, args->wants_json);
  args->command = take_program(*tune, all_args);
  tune->callback([args] { run_tune(*args); });
}

}  // namespace carpool::tool
