// A run's steps: from MPI_Pcontrol, else from a recurring call site, else from windows of time.
#pragma once

#include <span>
#include <vector>

#include "tool/report/supersteps.h"

namespace carpool::tool {

struct Steps {
  bool are_marked() const { return marker != kNoSiteId; }
  std::size_t count() const { return supersteps.size(); }
  double seconds(std::size_t step) const { return supersteps[step].sum.seconds / supersteps[step].count; }
  double end(std::size_t step) const { return supersteps[step].sum.end / supersteps[step].count; }
  double usual_seconds() const;  // Of an entry.
  double usual_seconds_a_step() const { return usual_seconds() / static_cast<double>(stride); }

  // The program's own numbers for the entries from `first` to `last`.
  StepRange numbers(std::size_t first, std::size_t last) const {
    return {first * stride + 1, (last + 1) * stride};
  }

  SiteId marker = kNoSiteId;  // Without one they are windows.
  bool is_by_pcontrol = false;
  std::uint64_t stride = 1;  // Each entry stands for so many steps.
  std::vector<Superstep> supersteps;
  std::vector<double> progress;                 // In usual steps. Only that of a window differs from 1.
  std::vector<std::vector<float>> outside_mpi;  // For each rank that was read, and each entry.
};

// Chooses the marker from the records of a few ranks.
Steps plan_steps(std::span<const RankRecord> probes, CodeIndex& code);
void add_steps_of_rank(Steps& steps, int rank, const RankRecord& record, CodeIndex::Translator& translator);

struct Timeline {
  double window_seconds = 0;
  std::vector<TimeWindow> windows;

  // Spread over `count` equal windows from 0 to `seconds`.
  std::vector<TimeWindow> over(double seconds, std::size_t count) const;
};

void add_windows_of_rank(Steps& steps, int rank, const Timeline& timeline, double run_seconds);

// Once all ranks have been added.
void conclude_steps(Steps& steps);

}  // namespace carpool::tool
