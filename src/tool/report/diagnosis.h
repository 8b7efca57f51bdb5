#pragma once

#include <span>

#include "tool/report/report.h"
#include "tool/report/run.h"
#include "tool/report/samples.h"

namespace carpool::tool {

// A run with its overview, and the findings that compare several.
struct AnalysedRun {
  Run run;
  std::vector<Hotspot> functions;  // Seconds a rank on a core, or asleep.
  double seconds_a_sample = 0;     // In those means.
  RunView view;
};

// Fills in the view and the sampled functions. `findings` are the run's own, whose slow steps it marks.
void add_overview(AnalysedRun& analysed, CodeIndex& code, const Findings& findings);

// What a reader should know about a run, and is no finding. With binaries missing, that they lack names is
// not news.
std::vector<std::string> notes_on(const AnalysedRun& analysed, bool has_all_binaries);

// Between the fastest and the slowest of those runs, which have one size.
Findings find_difference(std::span<const AnalysedRun> runs, const std::vector<std::size_t>& of_one_size,
                         const CodeIndex& code);

// The main sites and functions, which are fitted if the runs have several sizes.
std::vector<Series> series_of(std::span<const AnalysedRun> runs, const CodeIndex& code);
Findings find_growth(std::span<const AnalysedRun> runs, std::span<const Series> all, const CodeIndex& code);

// What to say when there is no such finding.
std::string verdict_without_growth(std::span<const AnalysedRun> runs, std::span<const Series> all);

std::size_t count_sizes(std::span<const AnalysedRun> runs);

// `on_progress` gets the number of ranks read so far, over all profiles.
Report diagnose(std::span<const Profile> profiles, Symbols& symbols, const OnProgress& on_progress);

}  // namespace carpool::tool
