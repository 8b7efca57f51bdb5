#include "tool/render/tables.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "common/format.h"
#include "common/quoting.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {
namespace {

constexpr double kLeastShareListed = 0.005;

std::string say_steps(const RunView& run) {
  if (run.step_marker.empty() || run.steps.empty())
    return "none found; MPI_Pcontrol(1) at the end of each would mark them";
  return formatted("{}, each ending at {}", say_count(static_cast<double>(run.steps.back().numbers[1])),
                   run.step_marker);
}

std::string say_exponent(const std::optional<Slope>& slope) {
  return slope ? formatted("{:.2f}", std::round(slope->exponent * 100) / 100 + 0.0) : "";
}

}  // namespace

std::string title_of(const RunView& run) {
  const std::string nodes = run.hosts.empty() ? "" : " on " + counted(run.hosts.size(), "node");
  return formatted("{}, {}{}, {}", run.metadata.program, counted(run.ranks, "rank"), nodes,
                   say_seconds(run.seconds));
}

std::string name_of(const Series& series) {
  return series.operation.empty() ? series.function
                                  : say_operation(series.operation) + " in " + series.function;
}

std::string runs_of(const Finding& finding, const Report& report) {
  if (report.runs.size() < 2 || finding.kind == FindingKind::growth ||
      finding.kind == FindingKind::difference)
    return "";
  std::vector<std::string> others;
  for (const std::size_t run : std::span(finding.runs).subspan(1)) others.push_back(std::to_string(run + 1));
  std::ranges::sort(others);
  return formatted(" (run {}{})", finding.runs.front() + 1,
                   others.empty() ? "" : "; also " + say_list(others));
}

std::string no_findings_text() {
  return "No findings: none of the causes that Carpool knows costs a tenth of the time.";
}

TextTable overview_rows(const RunView& run) {
  const auto share = [&](double seconds) { return say_percent(seconds / run.seconds); };
  const auto started = static_cast<std::time_t>(run.started_at / 1'000'000'000);
  std::vector<std::string> settings;
  for (const auto& [name, value] : run.settings) settings.push_back(say_setting(name, value));
  return {
      {"Time", formatted("{} compute, {} waiting for others, {} transfer", share(run.compute_seconds),
                         share(run.waiting_seconds), share(run.transfer_seconds))},
      {"Shared cores", formatted("{}: {}", run.shared_cores ? "yes" : "no", run.shared_cores_reason)},
      {"Transport", run.transport},
      {"Steps", say_steps(run)},
      {"MPI", run.metadata.mpi +
                  (!run.metadata.was_accelerated() ? "" : ", with Carpool's policy " + run.metadata.policy)},
      {"Settings", settings.empty() ? "none" : formatted("{}", fmt::join(settings, " "))},
      {"Started", formatted("{:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(started))},
      {"Profile", run.path}};
}

TextTable top_sites(const RunView& run, std::size_t most) {
  TextTable table{{"time", "waiting", "calls", "MPI call, and its costliest size"}};
  for (const SiteView& site : run.sites) {
    if (table.size() > most || (table.size() > 1 && site.seconds < kLeastShareListed * run.seconds)) break;
    const SiteView::Part& part = site.parts.front();
    const std::string call = say_operation(site.operation) + " at " + site.place +
                             say_size_and_locality(part.size_class, say_locality(part.locality));
    table.push_back(
        {say_seconds(site.seconds), say_seconds(site.waiting_seconds), say_count(site.calls), call});
  }
  return table;
}

// A reader can do nothing with a list of offsets, but much with the library that they are in.
TextTable top_functions(const RunView& run, std::size_t most) {
  std::map<std::string, double> seconds_by_name;
  for (const Hotspot& function : run.functions) {
    const StackLine& line = function.stack.front();
    const std::string place =
        say_place(line) + (line.file.empty() && !line.module.empty() ? " (" + line.module + ")" : "");
    const std::string name = line.is_nameless() ? "functions without names in " + line.module : place;
    seconds_by_name[function.is_asleep ? name + ", asleep or blocked" : name] += function.seconds;
  }
  std::multimap<double, std::string, std::greater<>> names;
  for (const auto& [name, seconds] : seconds_by_name) names.emplace(seconds, name);
  TextTable table{{"time", "function outside MPI, on any thread"}};
  for (const auto& [seconds, name] : names) {
    if (table.size() > most || seconds < kLeastShareListed * run.seconds) break;
    table.push_back({say_seconds(seconds), name});
  }
  return table;
}

TextTable scaling_table(const Report& report, std::size_t most) {
  TextTable table{{"trend", "exponent", "interval", "calls", "a call", "seconds a rank in"}};
  for (const Series& series : report.series) {
    if (table.size() > most) break;
    table.push_back({std::string(name_of(series.trend)), say_exponent(series.slope),
                     formatted("{:.1f} to {:.1f}", series.slope.interval[0], series.slope.interval[1]),
                     say_exponent(series.calls_slope), say_exponent(series.cost_per_call_slope),
                     name_of(series)});
  }
  return table;
}

}  // namespace carpool::tool
