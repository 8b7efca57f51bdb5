// Divides the time in MPI into waiting for others and transfer.
#pragma once

#include <algorithm>

#include "tool/report/run.h"

namespace carpool::tool {

// Up to here a call costs about the same whatever its size.
constexpr SizeClass kLargestSmall = size_class_of(1024);

// Work alone misleads where a program spins until a deadline, and time outside MPI where ranks queue for a
// core.
struct Excess {
  double seconds() const { return std::min(work, outside_mpi); }

  double work = 0;
  double outside_mpi = 0;
};

// Over the whole run, against the mean.
std::vector<Excess> steady_excess_by_rank(const Run& run);

double largest_of(const std::vector<Excess>& excess);

// A thread's time on a core and in the queue for one, over its time on a core.
double oversubscription_of(const Run& run);

// Fills in each site's waiting.
void apportion_waiting(Run& run, const CodeIndex& code);

}  // namespace carpool::tool
