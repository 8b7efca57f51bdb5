// Whether one setting is faster than another, from pairs of runs that were made side by side.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace carpool::tool {

// Two pairs say too little about their own scatter.
constexpr std::size_t kLeastPairs = 3;
// Chance alone wins ten pairs in a row once in 1,024 times.
constexpr std::size_t kMostPairs = 10;
// Less is not worth a line in a job script, and seldom lasts from one allocation to the next.
constexpr double kLeastGain = 1.03;

enum class GainVerdict : std::uint8_t { open, real, noise };

struct PairedRuns {
  std::size_t false_positives = 0;  // Before this one, in the same search.
  std::vector<double> before{};
  std::vector<double> after{};

  std::size_t size() const { return after.size(); }
  // The time before over the time after: its median, and its range.
  double gain() const;
  std::array<double, 2> spread() const;
  GainVerdict verdict() const;
};

}  // namespace carpool::tool
