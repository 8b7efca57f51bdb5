#include "tool/report/notes.h"

#include "common/format.h"
#include "tool/findings/phrases.h"
#include "tool/report/causes.h"

namespace carpool::tool {
namespace {

std::string note_on_exchanges(const RunView& view) {
  double seconds = 0;
  for (const SiteView& site : view.sites) {
    if (site.operation == "alltoall" || site.operation == "alltoallv") seconds += site.seconds;
  }
  if (view.policy != "never" || seconds < kWorthReporting * view.seconds) return "";
  return formatted(
      "MPI_Alltoall and MPI_Alltoallv take {} of the run, and Carpool's faster path was off while recording. "
      "Try 'carpool run' without --profile, or with --policy auto.",
      say_percent(seconds / view.seconds));
}

std::string note_on_names(const RunView& view) {
  if (view.sites.empty()) return "";
  const StackLine& line = view.sites.front().stack.front();
  if (line.function == kPythonCode) {
    return "Carpool sees compiled code only, so all of a script counts as one function and one site. "
           "To see its lines, run a Python profiler on the rank that a finding names.";
  }
  if (!line.file.empty() || line.module.empty()) return "";
  return formatted(
      "{} has no {}. To see them, build it with -g, or give --binary the copy that is not stripped.",
      line.module, line.is_nameless() ? "function names" : "line numbers");
}

}  // namespace

std::vector<std::string> notes_on(const AnalysedRun& analysed, bool has_all_binaries) {
  const Run& run = analysed.run;
  std::vector<std::string> notes{note_on_exchanges(analysed.view),
                                 has_all_binaries ? note_on_names(analysed.view) : ""};
  if (run.seconds < kShortestRunToJudge)
    notes.emplace_back("A run of under 50 ms is too short for its costs to be judged.");
  if (run.mean(&RankSummary::unsampled_cpu_seconds) > kWorthReporting * run.seconds)
    notes.emplace_back(
        "Some busy threads have no stack samples: CARPOOL_SAMPLING is off, or sampling could have disturbed "
        "them, as on an old kernel or with a small signal stack of their own.");
  std::erase(notes, "");
  return notes;
}

}  // namespace carpool::tool
