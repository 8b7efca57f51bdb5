#pragma once

#include "bench/workload.h"
#include "bench/world.h"

namespace carpool::bench {

// The same on all ranks.
struct Measurement {
  // Medians over the repeats of the slowest rank's mean.
  double mpi_seconds = 0;
  double carpool_seconds = 0;
  // Of the ratio within each repeat.
  double least_ratio = 0;
  double greatest_ratio = 0;
  // Between nodes, over all ranks, for each MPI call.
  double blocks = 0;
  double messages = 0;
  bool accelerated = false;  // Most calls were.

  double ratio() const { return mpi_seconds / carpool_seconds; }
};

// Collective. The MPI and Carpool take turns.
Measurement measure(const World& world, BenchCase bench_case, Workload& workload, int repeats);

}  // namespace carpool::bench
