// Fits cost = c * ranks^exponent.
#pragma once

#include <span>
#include <string_view>

#include "tool/findings/finding.h"

namespace carpool::tool {

struct FitPoint {
  double ranks;
  double value;         // Above zero.
  double variance = 0;  // Of its logarithm, where that is known, as it is for a count of samples.
};

enum class Trend : std::uint8_t { grows, flat, unknown };

// With fewer sizes a power law cannot be told from a logarithm or a step.
constexpr std::size_t kSizesForALaw = 5;
std::string caution_about_sizes(std::size_t sizes);

// Needs two different rank counts.
Slope fit_power_law(std::span<const FitPoint> points);

// A cost that falls is flat too: it does not grow.
Trend trend_of(const Slope& slope);
std::string_view name_of(Trend trend);

}  // namespace carpool::tool
