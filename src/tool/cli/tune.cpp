#include <CLI/CLI.hpp>
#include <memory>

#include "common/build.h"
#include "common/error.h"
#include "common/format.h"
#include "common/sys/output_file.h"
#include "common/sys/small_file.h"
#include "common/text.h"
#include "tool/cli/commands.h"
#include "tool/cli/launch.h"
#include "tool/render/tuning.h"

namespace carpool::tool {
namespace {

struct TuneWords {
  Words command;
  std::string budget = "10m";
  std::string before;
  std::optional<std::string> metric;
  std::string metric_unit = "s";
  std::string mpi;
  std::string only;
  std::string candidates;
  std::optional<std::string> ignore;
  bool is_dry_run = false;
  bool may_overwrite = false;
  bool may_reorder_sums = false;
  bool wants_json = false;
};

TuneOptions tune_options_in(const TuneWords& words) {
  TuneOptions options{
      with_context("--budget", [&] { return parse_duration(words.budget); }), words.before, {}};
  const auto unit = with_context(
      "--metric-unit", [&] { return parse_choice<MetricUnit>(words.metric_unit, kMetricUnitNames); });
  if (words.metric)
    options.metric = with_context("--metric", [&] { return OutputMetric(*words.metric, unit); });
  if (words.ignore)
    options.ignored = with_context("--ignore", [&] { return OutputMetric(*words.ignore, unit); });
  options.may_overwrite = words.may_overwrite;
  return options;
}

std::vector<TuneCandidate> candidates_in(const TuneWords& words) {
  std::vector<TuneCandidate> candidates = with_context(words.candidates, [&] {
    if (words.candidates.empty()) return built_in_candidates();
    if (access(words.candidates.c_str(), R_OK) != 0) throw Error(describe_errno());
    return parse_candidates(read_small_file(words.candidates));
  });
  if (words.only.empty()) return candidates;
  const Words groups = groups_of(candidates);
  const std::vector<std::string_view> names(groups.begin(), groups.end());
  std::set<std::string> chosen;
  for (const std::string_view name : split(words.only, ','))
    chosen.insert(groups[with_context("--only", [&] { return parse_name(name, names); })]);
  std::erase_if(candidates,
                [&](const TuneCandidate& candidate) { return !chosen.contains(candidate.group); });
  return candidates;
}

TunedJob tuned_job_in(const TuneWords& words) {
  if (words.command.empty()) throw Error("tune needs a command: carpool tune -- mpiexec -n 64 ./app");
  std::vector<TuneCandidate> candidates = candidates_in(words);
  std::optional<MpiFamily> named;
  if (!words.mpi.empty())
    named = with_context("--mpi", [&] { return parse_choice<MpiFamily>(words.mpi, kMpiFamilyNames); });
  std::error_code ignored;
  TuningHost host{own_environment(), std::string(kBuiltForMpi), library_path(),
                  std::filesystem::exists("/sys/class/cxi", ignored), words.may_reorder_sums};
  if (!find_program(words.command.front(), host.environment))
    throw Error(formatted("cannot run {}: {}", words.command.front(), describe_errno(ENOENT)));
  JobCommand command(words.command);
  if (starts_with_any(std::filesystem::path(words.command.front()).filename().native(), {"sbatch", "qsub"}))
    throw Error("that command only queues the job; run carpool tune inside the job's script");
  MpiInUse mpi = find_mpi_in_use(command, host.environment, named, kBuiltForMpi);
  return {std::move(command), std::move(mpi), std::move(host), std::move(candidates)};
}

void run_tune(const TuneWords& words) {
  const TuneOptions options = tune_options_in(words);
  const TunedJob job = tuned_job_in(words);
  if (words.is_dry_run) {
    fmt::print("{}", words.wants_json ? dry_run_json(job, options) : dry_run_text(job, options));
    return;
  }
  if (planned_runs(job.candidates(), job.in_effect()) == 1)
    throw Error(
        formatted("no candidate would change anything for this command and its MPI, so nothing was run{}",
                  words.may_reorder_sums ? "" : "; those that change sums need --reorder-sums"));
  fmt::print(stderr, "{}\n", tuning_plan_text(job, options));
  ProcessRunner runner(job, options);
  const SearchResult result = search_settings(job.candidates(), job.in_effect(), runner);
  fmt::print("{}", words.wants_json ? as_json(job, result) : as_text(job, result));
  // A signal that the runner has held back ends the process when the runner goes.
  flush_standard_output();
}

}  // namespace

void add_tune_command(CLI::App& app, Words& all_words) {
  const auto words = std::make_shared<TuneWords>();
  CLI::App* tune =
      app.add_subcommand("tune", "Rerun a command many times, to find its MPI's fastest settings");
  tune->footer("After the options: -- LAUNCHER [ARG...]");
  tune->add_option("--budget", words->budget, "For all runs together, such as 90s or 2h. The default is 10m")
      ->type_name("TIME");
  tune->add_flag("--dry-run", words->is_dry_run, "Show what would be tried, and run nothing");
  tune->add_option("--before", words->before, "A shell command that resets the job's files before each run")
      ->type_name("COMMAND");
  tune->add_option("--metric", words->metric,
                   "Compare the time that this finds in the output, not the wall time")
      ->type_name("REGEX");
  tune->add_option("--metric-unit", words->metric_unit, "The default is s. A rate is better the larger it is")
      ->type_name("s|ms|us|rate");
  tune->add_option("--ignore", words->ignore,
                   "Lines of output, and names of files, that may differ between candidates")
      ->type_name("REGEX");
  tune->add_flag("--reorder-sums", words->may_reorder_sums,
                 "Also try algorithms that change the last bits of floating-point sums");
  tune->add_flag("--overwrite", words->may_overwrite, "Do not save the job's files first, nor put them back");
  tune->add_option("--only", words->only, "Try only these groups of candidates")->type_name("GROUP,...");
  tune->add_option("--candidates", words->candidates, "Try these in place of the built-in ones")
      ->type_name("FILE");
  tune->add_option("--mpi", words->mpi,
                   formatted("If the command hides it: {}", fmt::join(kMpiFamilyNames, ", ")))
      ->type_name("NAME");
  tune->add_flag("--json", words->wants_json, "Print JSON in place of the text");
  words->command = take_program(*tune, all_words);
  tune->callback([words] { run_tune(*words); });
}

}  // namespace carpool::tool
