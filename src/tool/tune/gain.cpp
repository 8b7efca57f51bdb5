// A paired t-test on the logarithms. It is asked after every pair, so each asking lets chance pass only once
// in 1,000 times, and after k false positives only about once in 1,000 (k + 1).
#include <cmath>

#include "common/statistics.h"
#include "tool/tune/search.h"

namespace carpool::tool {
namespace {

std::vector<double> gains_in(const PairedRuns& pairs) {
  std::vector<double> gains(pairs.size());
  std::transform(pairs.before.begin(), pairs.before.end(), pairs.after.begin(), gains.begin(),
                 std::divides());
  return gains;
}

bool passes_t_test(const std::vector<double>& gains, std::size_t false_positives) {
  const auto count = static_cast<double>(gains.size());
  const double mean = sum_of(gains, [&](double gain) { return std::log(gain) / count; });
  const double variance =
      sum_of(gains, [&](double gain) { return std::pow(std::log(gain) - mean, 2) / (count - 1); });
  // The tail of t falls with the power of its degrees of freedom.
  const double strictness = std::pow(static_cast<double>(false_positives + 1), 1 / (count - 1));
  return mean > strictness * student_t_999(gains.size() - 1) * std::sqrt(variance / count);
}

}  // namespace

double PairedRuns::gain() const { return median(gains_in(*this)); }

std::array<double, 2> PairedRuns::spread() const {
  const auto [least, most] = std::ranges::minmax(gains_in(*this));
  return {least, most};
}

GainVerdict PairedRuns::verdict() const {
  if (size() < kLeastPairs) return GainVerdict::open;
  const std::vector<double> gains = gains_in(*this);
  // After three lost pairs the test cannot be passed any more.
  const auto losses = std::ranges::count_if(gains, [](double gain) { return gain <= 1; });
  if (gain() < kLeastGain || losses >= 3) return GainVerdict::noise;
  if (passes_t_test(gains, false_positives)) return GainVerdict::real;
  if (size() < kMostPairs) return GainVerdict::open;
  // One very slow run fails the t-test, even on the loser's side.
  return spread()[0] >= kLeastGain ? GainVerdict::real : GainVerdict::noise;
}

}  // namespace carpool::tool
