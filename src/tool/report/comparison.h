// Findings that need several runs.
#pragma once

#include <span>

#include "tool/report/report.h"
#include "tool/report/samples.h"

namespace carpool::tool {

struct StudiedRun {
  Run run;
  std::vector<Culprit> functions;  // Seconds a rank on a core, or asleep.
  double seconds_a_sample = 0;     // In those means.
  RunView view;
};

// Between the fastest and the slowest of those runs, which have one size.
Findings find_difference(std::span<const StudiedRun> runs, const std::vector<std::size_t>& of_one_size,
                         const CodeIndex& code);

// The main sites and functions, which are fitted if the runs have several sizes.
std::vector<Series> series_of(std::span<const StudiedRun> runs, const CodeIndex& code);
Findings find_growth(std::span<const StudiedRun> runs, std::span<const Series> all, const CodeIndex& code);

// What to say when there is no such finding.
std::string verdict_without_growth(std::span<const StudiedRun> runs, std::span<const Series> all);

std::size_t count_sizes(std::span<const StudiedRun> runs);

}  // namespace carpool::tool
