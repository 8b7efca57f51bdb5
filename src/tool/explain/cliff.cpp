// A time is a fixed cost and a cost for each byte, so it may stay flat, double with the size, or bend from
// one to the other. A cliff is what that leaves unexplained, between the two points before and the two after.
#include <algorithm>
#include <cmath>

#include "common/format.h"
#include "common/units.h"
#include "tool/explain/questions.h"
#include "tool/explain/thresholds.h"
#include "tool/findings/phrases.h"
#include "tool/readers/operations.h"

namespace carpool::tool {
namespace {

// Healthy curves of OSU's stray by up to a quarter where a cache runs out.
constexpr double kLeastRise = 1.3;
constexpr double kLeastDrop = 1.4;
constexpr double kNoisesInAStep = 3;

// No less than nothing, and no more than if all of `within` were for its bytes.
double seconds_a_byte(const CurvePoint& from, const CurvePoint& to, const CurvePoint& within) {
  if (from.place == to.place) return 0;
  const double slope = (to.seconds - from.seconds) / static_cast<double>(to.place - from.place);
  return std::clamp(slope, 0.0, within.seconds / static_cast<double>(within.place));
}

// The factor that lasts, of the step in time on reaching `at`. It is 1 if there is none.
double lasting_step(const Curve& curve, std::size_t at) {
  const std::vector<CurvePoint>& points = curve.points;
  const auto& [earlier, before, after, later] =
      std::tie(points[at - 2], points[at - 1], points[at], points[at + 1]);
  const auto& [first, last] =
      std::tie(points[at < 3 ? 0 : at - 3], points[std::min(at + 2, points.size() - 1)]);
  const auto between = [](const CurvePoint& from, const CurvePoint& to) {
    return static_cast<double>(to.place - from.place);
  };

  const double steepest = std::max(seconds_a_byte(first, before, after), seconds_a_byte(after, last, after));
  const double rise = (std::min(after.seconds, later.seconds) - steepest * between(before, after)) /
                      std::max(before.seconds, earlier.seconds);
  // Once the time grows with the size, only more than that growth counts.
  constexpr double kMoreThanGrowth = 1.15;
  const bool only_grows = before.seconds > kLeastRise * earlier.seconds &&
                          after.seconds / static_cast<double>(after.place) <
                              kMoreThanGrowth * before.seconds / static_cast<double>(before.place);
  if (rise > 1) return only_grows || (curve.table->is_bandwidth && after.value >= before.value) ? 1 : rise;

  const double slope_before = seconds_a_byte(first, earlier, earlier);
  const double slope_after = seconds_a_byte(later, last, later);
  const double high = std::min(before.seconds, earlier.seconds + slope_before * between(earlier, before));
  const double low = std::max(after.seconds, later.seconds - slope_after * between(after, later));
  // A time that only pauses in its growth is no step, but the bandwidth then takes one.
  const double growth =
      curve.table->is_bandwidth ? std::min(slope_before, slope_after) * between(before, after) : 0;
  return std::min(1.0, low / (high + growth));
}

MpiFamily mpi_of(const ResultTable& table, const Reading& reading) {
  const MpiFamily named = table.command ? reading.commands[*table.command].mpi : MpiFamily::unknown;
  return named != MpiFamily::unknown ? named : mpi_named_in(table.label);
}

Finding cliff_at(const Curve& curve, std::size_t at, const Reading& reading) {
  const auto& [before, after] = std::tie(curve.points[at - 1], curve.points[at]);
  const bool gets_slower = (after.value > before.value) != curve.table->is_bandwidth;
  Finding finding{.kind = FindingKind::cliff,
                  .operation = curve.table->operation,
                  .ratio = after.value / before.value,
                  .size = after.place};
  finding.runs = curve.tables;
  const std::string change = *finding.ratio < 1 ? "drops " + say_percent(1 - *finding.ratio)
                                                : formatted("rises {} times", say_factor(*finding.ratio));
  finding.summary = formatted("The {} of {} {} at {}, from {} to {}.",
                              curve.table->is_bandwidth ? "bandwidth" : "time", curve.name, change,
                              format_bytes(after.place), curve.say_value(before), curve.say_value(after));
  finding.evidence.emplace_back("The step lasts, and neither noise nor the larger size explains it.");
  const std::vector<Threshold> causes =
      thresholds_between(before.place, after.place, *curve.table, mpi_of(*curve.table, reading));
  for (const auto& [what, setting] : causes)
    finding.evidence.push_back(formatted("Likely cause: {} ({}).", what, setting));
  finding.remedy =
      causes.empty()
          ? formatted("Look for a change of algorithm or protocol between {} and {}, and move it {}.",
                      format_bytes(before.place), format_bytes(after.place), gets_slower ? "up" : "down")
          : formatted("Change {}, so that the faster side of the step serves {} sizes too.",
                      causes[0].setting, gets_slower ? "larger" : "smaller");
  return finding;
}

}  // namespace

Findings find_cliffs(const Curve& curve, const Reading& reading) {
  Findings findings;
  for (std::size_t at = 2; curve.has_sizes() && at + 1 < curve.points.size(); ++at) {
    const double factor = lasting_step(curve, at);
    const double step = std::abs(std::log(factor));
    if (step < std::max(std::log(factor > 1 ? kLeastRise : kLeastDrop), kNoisesInAStep * curve.noise))
      continue;
    findings.push_back(cliff_at(curve, at, reading));
    findings.back().cost = std::exp(step);
  }
  return findings;
}

}  // namespace carpool::tool
