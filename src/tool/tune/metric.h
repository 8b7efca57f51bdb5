// The figure in a program's output that is compared in place of its wall time.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace carpool::tool {

// A rate is better the larger it is, so its time is its reciprocal.
enum class MetricUnit : std::uint8_t { s, ms, us, rate };
constexpr std::array<std::string_view, 4> kMetricUnitNames{"s", "ms", "us", "rate"};

class OutputMetric {
 public:
  struct Found {
    std::string figure;
    std::string rest;  // Of its line.
  };

  // Throws Error if the pattern is no regular expression.
  OutputMetric(const std::string& pattern, MetricUnit unit);

  // For a pattern that only picks lines.
  bool matches(std::string_view line) const;
  // With the word "time" in place of its figure, if it has one.
  std::string without_figure(std::string_view line) const;

  // From the last line that matches. Throws Error if none does, or it holds no number above zero.
  double seconds_in(std::string_view output) const;

 private:
  std::function<std::optional<Found>(const std::string& line)> figure_of_;
  MetricUnit unit_;
};

// Such as 90, 45s, 10m or 1.5h.
double parse_duration(std::string_view text);

}  // namespace carpool::tool
