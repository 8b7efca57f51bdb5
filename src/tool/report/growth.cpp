
#include "common/text.h"
#include "tool/findings/phrases.h"
#include "tool/report/diagnosis.h"

namespace carpool::tool {
namespace {

constexpr double kLeastShareOfSeries = 0.005;
constexpr std::size_t kMostSeries = 40;

// A run that was cut short has not done the same work as the others.
bool is_comparable(const AnalysedRun& analysed) { return analysed.view.has_finished; }

// A function with no samples in a run took less than one sample's time there.
std::optional<Slope> slope_of(std::span<const AnalysedRun> runs, const std::vector<double>& values,
                              bool is_sampled) {
  std::vector<FitPoint> points;
  std::set<int> sizes;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const double sample = is_sampled ? runs[index].seconds_a_sample : 0;
    const double value = std::max(values[index], sample / 2);
    // One rank's calls go nowhere, and would only bend the line through the others.
    const bool is_trivial = !is_sampled && runs[index].view.ranks == 1 && count_sizes(runs) > 2;
    if (value <= 0 || is_trivial || !is_comparable(runs[index])) continue;
    points.push_back({static_cast<double>(runs[index].view.ranks), value, sample / value});
    sizes.insert(runs[index].view.ranks);
  }
  return sizes.size() > 1 ? std::optional(fit_power_law(points)) : std::nullopt;
}

bool fit_series(Series& series, std::span<const AnalysedRun> runs) {
  const std::optional<Slope> slope = slope_of(runs, series.seconds, series.operation.empty());
  if (!slope) return false;
  series.slope = *slope;
  series.trend = trend_of(*slope);
  if (series.operation.empty()) return true;
  std::vector<double> costs;
  for (std::size_t index = 0; index < runs.size(); ++index)
    costs.push_back(series.calls[index] > 0 ? series.seconds[index] / series.calls[index] : 0);
  series.calls_slope = slope_of(runs, series.calls, false);
  series.cost_per_call_slope = slope_of(runs, costs, false);
  return true;
}

double largest_share(const Series& series, std::span<const AnalysedRun> runs) {
  double share = 0;
  for (std::size_t index = 0; index < runs.size(); ++index)
    share = std::max(share, series.seconds[index] / runs[index].run.seconds);
  return share;
}

std::string say_points(std::span<const AnalysedRun> runs, const std::vector<double>& seconds) {
  std::multimap<int, double> by_size;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (is_comparable(runs[index])) by_size.emplace(runs[index].view.ranks, seconds[index]);
  }
  const auto points = mapped(by_size, [](const auto& point) {
    return formatted("{} on {}", say_seconds(point.second), say_count(point.first));
  });
  return formatted("A rank spends {} ranks.", say_list(points));
}

// The share of a function's time in MPI that is not spent waiting for others' work.
double own_share_of(const std::string& function, const Run& run, const CodeIndex& code) {
  double own = 0;
  double all = 0;
  for (const auto& [site, cost] : run.sites) {
    if (code.site(site).function() != function) continue;
    own += cost.all.seconds - cost.imbalance_seconds;
    all += cost.all.seconds;
  }
  return all > 0 ? own / all : 0;
}

const char* say_kind_of_time(const Series& series) {
  if (!series.operation.empty()) return "Time in MPI";
  return series.is_asleep ? "Time asleep or blocked" : "CPU time";
}

void add_calls_or_cost(Finding& finding, const Series& series, bool has_shared_cores) {
  const bool calls_grow = trend_of(*series.calls_slope) == Trend::grows;
  const bool cost_grows = trend_of(*series.cost_per_call_slope) == Trend::grows;
  const char* verdict = !calls_grow  ? "The calls get dearer"
                        : cost_grows ? "There are more calls, and dearer ones"
                                     : "There are more calls";
  finding.add_evidence("{}: their number goes as {}, and the cost of one as {}.", verdict,
                       say_slope(*series.calls_slope), say_slope(*series.cost_per_call_slope));
  if (cost_grows && has_shared_cores)
    finding.evidence.emplace_back("The largest run shares cores, which by itself makes calls dearer.");
  finding.remedy =
      calls_grow ? "Make the number of calls independent of the rank count: batch them into one."
      : has_shared_cores
          ? "Give each rank its own core, and measure again."
          : "Talk to fewer ranks, as with a neighbour or sub-communicator, or make the call less often.";
}

}  // namespace

std::size_t count_sizes(std::span<const AnalysedRun> runs) {
  std::set<int> sizes;
  for (const AnalysedRun& analysed : runs) {
    if (is_comparable(analysed)) sizes.insert(analysed.view.ranks);
  }
  return sizes.size();
}

std::string verdict_without_growth(std::span<const AnalysedRun> runs, std::span<const Series> all) {
  const auto seconds =
      mapped(runs, [](const AnalysedRun& one) { return one.run.seconds / oversubscription_of(one.run); });
  const Slope whole = *slope_of(runs, seconds, false);
  const bool does_a_function_grow = std::ranges::any_of(
      all, [](const Series& series) { return series.operation.empty() && series.trend == Trend::grows; });
  std::string verdict = "The cost is flat: no function or site grows enough with the rank count to matter.";
  if (does_a_function_grow)
    verdict = "What grows with the rank count is still under a tenth of the largest run.";
  if (trend_of(whole) == Trend::grows)
    verdict =
        formatted("The run grows as {}, but no one function or site accounts for that.", say_slope(whole));
  return std::string(trimmed(verdict + " " + caution_about_sizes(count_sizes(runs))));
}

std::vector<Series> series_of(std::span<const AnalysedRun> runs, const CodeIndex& code) {
  // Each with the seconds of its costliest part.
  std::map<std::pair<std::string, std::string>, std::pair<Series, double>> all;
  const auto add = [&](std::size_t run, const std::vector<StackLine>& stack, const std::string& operation,
                       const CallCost& cost) -> Series& {
    auto& [series, costliest] = all[{stack.front().function, operation}];
    series.function = stack.front().function;
    series.operation = operation;
    series.seconds.resize(runs.size());
    series.calls.resize(runs.size());
    series.seconds[run] += cost.seconds;
    series.calls[run] += cost.calls;
    if (cost.seconds >= costliest) series.stack = stack;
    costliest = std::max(costliest, cost.seconds);
    return series;
  };
  for (std::size_t index = 0; index < runs.size(); ++index) {
    for (const auto& [site, cost] : runs[index].run.sites)
      add(index, code.site(site).stack, code.site(site).operation, cost.all);
    for (const Hotspot& function : runs[index].functions)
      add(index, function.stack, "", {0, 0, function.seconds}).is_asleep |= function.is_asleep;
  }
  const bool can_fit = count_sizes(runs) > 1;
  std::vector<Series> main;
  for (auto& [key, entry] : all) {
    Series& series = entry.first;
    if (largest_share(series, runs) >= kLeastShareOfSeries && (!can_fit || fit_series(series, runs)))
      main.push_back(std::move(series));
  }
  std::ranges::stable_sort(main, std::greater(),
                           [&](const Series& series) { return largest_share(series, runs); });
  main.resize(std::min(main.size(), kMostSeries));
  return main;
}

Findings find_growth(std::span<const AnalysedRun> runs, std::span<const Series> all, const CodeIndex& code) {
  // A function's calls of different operations are one cause.
  std::map<std::pair<std::string, bool>, Series> causes;
  for (const Series& series : all) {
    if (series.trend != Trend::grows) continue;
    const auto [entry, is_new] = causes.try_emplace({series.function, series.operation.empty()}, series);
    for (std::size_t index = 0; !is_new && index < runs.size(); ++index) {
      entry->second.seconds[index] += series.seconds[index];
      entry->second.calls[index] += series.calls[index];
    }
  }
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < runs.size(); ++index) {
    if (is_comparable(runs[index])) order.push_back(index);
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return runs[index].view.ranks; });

  Findings findings;
  for (auto& [key, series] : causes) {
    const AnalysedRun& largest = runs[order.back()];
    const bool is_sampled = series.operation.empty();
    // CPU seconds cost more wall time where they must queue.
    const double scale = is_sampled ? (series.is_asleep ? 1 : oversubscription_of(largest.run))
                                    : own_share_of(series.function, largest.run, code);
    const double seconds =
        std::min(largest.run.seconds, scale * (series.seconds[order.back()] - series.seconds[order.front()]));
    if (seconds < kWorthReporting * largest.run.seconds || !fit_series(series, runs)) continue;
    Finding finding{.kind = FindingKind::growth,
                    .evidence = {say_points(runs, series.seconds)},
                    .cost = seconds,
                    .seconds = seconds,
                    .stack = series.stack,
                    .operation = series.operation,
                    .runs = order,
                    .details = series.slope};
    finding.summary = formatted("{} in {} grows as {}: {} on {} ranks.", say_kind_of_time(series),
                                say_place(series.stack.front()), say_slope(series.slope),
                                say_share(seconds, largest.run.seconds), say_count(largest.view.ranks));
    if (is_sampled) {
      finding.remedy =
          formatted("Look in {} for work that is done once for each rank or node, and cache or divide it.",
                    series.function);
    } else {
      add_calls_or_cost(finding, series, largest.view.shared_cores);
    }
    if (const std::string caution = caution_about_sizes(count_sizes(runs)); !caution.empty())
      finding.summary += " " + caution;
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace carpool::tool
