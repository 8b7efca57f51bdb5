// The intervals of steps that take clearly longer than usual.
#pragma once

#include "tool/report/samples.h"

namespace carpool::tool {

struct StepInterval {
  std::size_t first;
  std::size_t last;
  double lost_seconds;

  std::size_t length() const { return last - first + 1; }
};

struct NormalStep {
  double seconds;
  double scatter;
};

// The usual one, unless the run shows for a good while that it can be much quicker.
NormalStep normal_step_of(const Steps& steps);

// None if the steps are too irregular to have a usual length.
std::vector<StepInterval> slow_intervals(const Steps& steps);

// The samples of some slow steps, beside those of the steps that are in no slow interval.
struct StepContrast {
  // Seconds in the slow steps, beyond what as many normal ones take.
  StackSeconds excess() const;

  StackSeconds slow;  // Both are seconds a rank.
  StackSeconds normal;
  double slow_steps = 0;
  double normal_steps = 0;
  std::map<int, double> excess_by_rank;  // Outside MPI, in all threads.
};

double lost_seconds_in(const std::vector<StepInterval>& intervals);
Spans spans_of(const Steps& steps, const std::vector<StepInterval>& intervals);

StepContrast contrast_steps(const Run& run, CodeIndex& code, const std::vector<StepInterval>& intervals,
                            const std::vector<int>& ranks);

// Each slow interval that is worth reporting by itself, and the small ones pooled if together they are.
// Those that are merely the shape of the program are left out.
std::vector<std::vector<StepInterval>> costly_interval_groups(const Run& run);

}  // namespace carpool::tool
