#include "tool/report/stretch_groups.h"

#include <algorithm>
#include <numeric>

#include "common/statistics.h"

namespace carpool::tool {
namespace {

// Windows cannot tell a slow stretch from another phase of the program. But a slow one lies within one loop,
// so the same calls are made before and after it.
bool lies_within_one_loop(const Run& run, const Stretch& stretch) {
  const Spans spans = spans_of(run.steps, {stretch});
  RankRecord record;
  run.launch.read(run.ranks.back().rank, record);
  std::map<std::uint16_t, std::array<double, 2>> calls_by_site;
  std::array<double, 2> calls{};
  for (const PeriodTotal& row : record.periods) {
    const double start = row.period * record.status.period_seconds;
    if (spans.touch(start, start + record.status.period_seconds)) continue;
    const std::size_t side = start < run.steps.end(stretch.first) ? 0 : 1;
    calls_by_site[record.totals[row.total].site].at(side) += static_cast<double>(row.calls);
    calls.at(side) += static_cast<double>(row.calls);
  }
  double overlap = 0;
  for (const auto& [site, own] : calls_by_site)
    overlap += std::min(own[0] / std::max(calls[0], 1.0), own[1] / std::max(calls[1], 1.0));
  return overlap > 0.5;
}

// Where nobody has marked the steps, the call that we took for a marker may be in an inner loop. What then
// looks like a slow step, again and again, is the rest of the program: it comes at odd times, or holds most
// of the work. Output at every tenth step does neither.
bool is_outer_loop(const Run& run, const std::vector<Stretch>& stretches) {
  constexpr std::size_t kManyTurns = 8;
  constexpr std::size_t kFewTurns = 3;
  constexpr double kWorkInABurst = 0.5e-3;
  if (run.steps.is_by_pcontrol || stretches.size() < kFewTurns) return false;
  std::vector<double> gaps;
  for (std::size_t next = 1; next < stretches.size(); ++next)
    gaps.push_back(static_cast<double>(stretches[next].first - stretches[next - 1].first));
  const bool is_regular = quantile(gaps, 0.8) <= quantile(gaps, 0.2) + 1;
  const auto outside_in = [](double sum, const Round& step) { return sum + step.sum.outside_seconds; };
  const std::vector<Round>& steps = run.steps.rounds;
  const double outside = std::accumulate(steps.begin() + 1, steps.end(), 0.0, outside_in);
  double work_in_them = 0;
  for (const Stretch& stretch : stretches) work_in_them = outside_in(work_in_them, steps[stretch.first]);
  const bool are_single =
      std::all_of(stretches.begin(), stretches.end(), [](const Stretch& s) { return s.length() == 1; });
  const double work_between_calls =
      (outside - work_in_them) / static_cast<double>(steps.size() * run.steps.stride * run.ranks.size());
  const bool are_bursts = are_single && work_in_them > 0.8 * outside && work_between_calls < kWorkInABurst;
  return (stretches.size() >= kManyTurns && !is_regular) || are_bursts;
}

}  // namespace

std::vector<std::vector<Stretch>> costly_groups_of_stretches(const Run& run) {
  std::vector<std::vector<Stretch>> groups(1);  // The first pools those that are too small by themselves.
  const std::vector<Stretch> all = slow_stretches(run.steps);
  std::vector<Stretch> weighty;
  std::copy_if(all.begin(), all.end(), std::back_inserter(weighty), [&](const Stretch& stretch) {
    return stretch.lost_seconds >= kNeverWorthReporting * run.seconds;
  });
  if (is_outer_loop(run, weighty)) return {};
  for (const Stretch& stretch : all) {
    if (!run.steps.are_marked() && !lies_within_one_loop(run, stretch)) continue;
    if (stretch.lost_seconds >= kWorthReporting * run.seconds) {
      groups.push_back({stretch});
    } else {
      groups.front().push_back(stretch);
    }
  }
  const std::vector<Stretch>& pool = groups.front();
  if (is_outer_loop(run, pool) || lost_seconds_in(pool) < kWorthReporting * run.seconds)
    groups.erase(groups.begin());
  return groups;
}

}  // namespace carpool::tool
