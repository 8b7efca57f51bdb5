// Weighted least squares on the logarithms. Two or three points say nothing about their own scatter, so it is
// pooled with an assumed one, which counts for as much as a few more points.
#include <cmath>

#include "common/statistics.h"
#include "tool/findings/finding.h"

namespace carpool::tool {
namespace {

constexpr double kAssumedScatter = 0.08;
constexpr double kWeightOfAssumption = 3;

}  // namespace

Slope fit_power_law(std::span<const FitPoint> points) {
  const auto weighted_sum = [&](const auto& term) {
    return sum_of(points, [&](const FitPoint& point) {
      return term(std::log(point.ranks), std::log(point.value)) /
             (kAssumedScatter * kAssumedScatter + point.variance);
    });
  };
  const double weight = weighted_sum([](double, double) { return 1.0; });
  const double mean_x = weighted_sum([](double x, double) { return x; }) / weight;
  const double mean_y = weighted_sum([](double, double y) { return y; }) / weight;
  const double spread = weighted_sum([&](double x, double) { return (x - mean_x) * (x - mean_x); });
  const double exponent =
      weighted_sum([&](double x, double y) { return (x - mean_x) * (y - mean_y); }) / spread;
  const double misfit =
      weighted_sum([&](double x, double y) { return std::pow(y - mean_y - exponent * (x - mean_x), 2); });
  const double freedom = static_cast<double>(points.size()) - 2 + kWeightOfAssumption;
  const double margin = student_t_975(freedom) * std::sqrt((misfit + kWeightOfAssumption) / freedom / spread);
  return {exponent, {exponent - margin, exponent + margin}};
}

// An exponent of a quarter doubles the cost for 16 times the ranks.
Trend trend_of(const Slope& slope) {
  if (slope.exponent >= 0.25 && slope.interval[0] > 0) return Trend::grows;
  return slope.exponent < 0.25 && slope.interval[1] < 0.5 ? Trend::flat : Trend::unknown;
}

std::string caution_about_sizes(std::size_t sizes) {
  if (sizes >= kSizesForALaw) return "";
  return formatted("With only {} sizes this is a slope and no law; that takes {} or more.", sizes,
                   kSizesForALaw);
}

std::string_view name_of(Trend trend) {
  return std::array<std::string_view, 3>{"grows", "flat", "unknown"}.at(static_cast<std::size_t>(trend));
}

}  // namespace carpool::tool
