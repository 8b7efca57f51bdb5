
#include "common/quoting.h"
#include "common/statistics.h"
#include "tool/findings/phrases.h"
#include "tool/render/formats.h"
#include "tool/render/json_parts.h"
#include "tool/render/plain_text.h"

namespace carpool::tool {
namespace {

std::string_view outcome_name(CandidateOutcome outcome) {
  constexpr std::array<std::string_view, 8> kNames{"not-reached", "no-effect", "failed",      "differs",
                                                   "timed-out",   "no-gain",   "unconfirmed", "faster"};
  return kNames.at(static_cast<std::size_t>(outcome));
}

Invocation invocation_of(const TunedJob& job, const TuneCandidate& candidate) {
  return job.invocation(candidate.changes_to(job.in_effect()));
}

// A list of variables to forward may hold their values, which may be secrets. This is the part that is ours.
std::optional<std::string> addition_to_list(const TunedJob& job, const std::string& name,
                                            const std::string& value) {
  const std::string old = value_in(job.in_effect(), name);
  const bool is_exported = !job.command().settings().contains(name);
  if (!is_exported || old.find('=') == std::string::npos || !value.starts_with(old)) return std::nullopt;
  return value.substr(old.size());
}

// Never wrapped, so that they can be pasted.
std::string export_lines(const TunedJob& job, const Environment& environment) {
  std::string out;
  for (const auto& [name, value] : environment) {
    const std::optional<std::string> addition = addition_to_list(job, name, value);
    out += formatted("    export {}={}{}\n", name, addition ? formatted(R"("${}")", name) : "",
                     shell_quoted(addition.value_or(value)));
  }
  return out;
}

Json environment_json(const TunedJob& job, const Environment& environment) {
  Json json = Json::object();
  for (const auto& [name, value] : environment) {
    const std::optional<std::string> addition = addition_to_list(job, name, value);
    json[name] = addition ? formatted("${{{}}}{}", name, *addition) : value;
  }
  return json;
}

std::vector<std::string> names_of_winners(const SearchResult& result, const BestSettings& best) {
  return mapped(best.winners, [&](std::size_t index) { return result.tried[index].candidate.name; });
}

std::string tried_table(const SearchResult& result) {
  TextTable table{{"gain", "runs", "verdict", "candidate"}};
  for (const auto& [candidate, outcome, gain, runs, cause] : result.tried) {
    if (runs == 0) continue;
    const bool has_lost = outcome == CandidateOutcome::no_gain && gain.value_or(0) >= kLeastGain;
    table.push_back({gain ? say_factor(*gain) + "x" : "-", std::to_string(runs),
                     has_lost ? "not chosen" : std::string(outcome_name(outcome)),
                     cause.empty() ? candidate.name : candidate.name + ": " + cause});
  }
  return table_text(table);
}

std::string cut_short_text(const SearchResult& result) {
  if (result.cut_short.empty()) return "";
  std::vector<std::string> unconfirmed;
  std::size_t untried = 0;
  for (const TriedCandidate& tried : result.tried) {
    if (tried.outcome == CandidateOutcome::unconfirmed) unconfirmed.push_back(tried.candidate.name);
    if (tried.outcome == CandidateOutcome::not_reached) ++untried;
  }
  std::string text = formatted("The search ended early: {}.", result.cut_short);
  if (untried > 0) text += formatted(" It did not reach {}.", counted(untried, "candidate"));
  if (!unconfirmed.empty())
    text += formatted(" Too few runs were left to confirm {}; give a larger --budget, or a shorter job.",
                      say_list(unconfirmed));
  return '\n' + wrapped("", text);
}

std::string winner_text(const TunedJob& job, const SearchResult& result, const BestSettings& best) {
  const PairedRuns& pairs = best.against_baseline;
  const auto [least, most] = pairs.spread();
  std::string text = formatted(
      "The winner is {}: {} times as fast ({} to {} in {} pairs of runs), {} in place of {}.",
      say_list(names_of_winners(result, best)), say_factor(pairs.gain()), say_factor(least), say_factor(most),
      pairs.size(), say_exact_seconds(median(pairs.after)), say_exact_seconds(result.baseline_seconds));
  if (job.reorders_sums(best.changes))
    text += " The last bits of floating-point sums may change, so its figures were not compared.";
  else
    text +=
        best.is_compared ? " Its results are the same." : " The job gives no results that could be compared.";
  const Invocation winner = job.invocation(best.changes);
  if (winner.args != job.command().args()) text += " The command changes too.";
  return wrapped("", text) + '\n' + export_lines(job, winner.environment) + "    " + shell_line(winner.args) +
         '\n';
}

Json job_json(const TunedJob& job) {
  return {{"mpi", job.mpi().title()},
          {"planned_runs", planned_runs(job.candidates(), job.in_effect())},
          {"notes", job.notes()}};
}

}  // namespace

std::string tuning_plan_text(const TunedJob& job, const TuneOptions& options) {
  std::string out = wrapped("", formatted("The MPI is {}{}: {}.", job.mpi().is_guess ? "taken to be " : "",
                                          job.mpi().title(), job.mpi().evidence));
  out += wrapped(
      "", formatted("The command runs many times: up to {} to compare {}, and at least {} more to confirm "
                    "each that looks faster, for at most {}.",
                    counted(planned_runs(job.candidates(), job.in_effect()), "run"),
                    counted(with_effect(job.candidates(), job.in_effect()).size(), "candidate"),
                    2 * kLeastPairs, say_duration(options.budget_seconds)));
  if (options.before.empty())
    out += wrapped(
        "", "Each run finds the files that the last one wrote. --before gives a command that resets them.");
  for (const std::string& note : job.notes()) out += wrapped("", note);
  return out;
}

std::string dry_run_text(const TunedJob& job, const TuneOptions& options) {
  std::string out = tuning_plan_text(job, options);
  for (const TuneCandidate& candidate : with_effect(job.candidates(), job.in_effect())) {
    const Invocation invocation = invocation_of(job, candidate);
    out += '\n' + wrapped("", candidate.group + ": " + candidate.name) +
           export_lines(job, invocation.environment);
    if (invocation.args != job.command().args()) out += "    " + shell_line(invocation.args) + '\n';
  }
  return out + "\nThis was a dry run.\n";
}

std::string dry_run_json(const TunedJob& job, const TuneOptions& options) {
  Json json{{"baseline_seconds", nullptr}, {"best", nullptr}, {"budget_seconds", options.budget_seconds}};
  json.update(job_json(job));
  json["candidates"] =
      mapped(with_effect(job.candidates(), job.in_effect()), [&](const TuneCandidate& candidate) {
        const Invocation invocation = invocation_of(job, candidate);
        return Json{{"group", candidate.group},
                    {"name", candidate.name},
                    {"environment", environment_json(job, invocation.environment)},
                    {"command", invocation.args},
                    {"source", or_null(candidate.source)}};
      });
  return dumped(json, 2);
}

std::string as_text(const TunedJob& job, const SearchResult& result) {
  const std::string out = tried_table(result) + cut_short_text(result) + '\n';
  if (result.best) return out + winner_text(job, result, *result.best);
  return out + wrapped("", formatted("Nothing beats the noise{}. The command takes {} as it is.",
                                     result.cut_short.empty() ? "" : " so far",
                                     say_exact_seconds(result.baseline_seconds)));
}

std::string as_json(const TunedJob& job, const SearchResult& result) {
  Json json{{"baseline_seconds", result.baseline_seconds}, {"best", nullptr}};
  if (result.best) {
    const PairedRuns& pairs = result.best->against_baseline;
    const Invocation winner = job.invocation(result.best->changes);
    json["best"] = {
        {"seconds", median(pairs.after)},
        {"environment", environment_json(job, winner.environment)},
        {"command", winner.args},
        {"candidates", names_of_winners(result, *result.best)},
        {"gain", pairs.gain()},
        {"gain_spread", pairs.spread()},
        {"pairs", pairs.size()},
        {"results_compared", result.best->is_compared && !job.reorders_sums(result.best->changes)}};
  }
  json.update(job_json(job));
  json["runs"] = result.runs;
  json["cut_short"] = or_null(result.cut_short);
  json["candidates"] = mapped(result.tried, [](const TriedCandidate& tried) {
    return Json{{"group", tried.candidate.group},
                {"name", tried.candidate.name},
                {"verdict", outcome_name(tried.outcome)},
                {"gain", or_null(tried.gain)},
                {"runs", tried.runs},
                {"cause", or_null(tried.cause)}};
  });
  return dumped(json, 2);
}

}  // namespace carpool::tool
