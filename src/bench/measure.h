#pragma once

#include "bench/workload.h"
#include "bench/world.h"

namespace carpool {

// The same on all ranks.
struct Measurement {
  // Medians over the repeats of the slowest rank's mean.
  double mpi_seconds = 0;
  double carpool_seconds = 0;
  // Of the ratio within each repeat.
  double least_ratio = 0;
  double greatest_ratio = 0;
  // Between nodes, in a call of the whole job.
  double blocks = 0;
  double messages = 0;
  bool accelerated = false;

  double ratio() const { return mpi_seconds / carpool_seconds; }
};

// Collective. The MPI and Carpool take turns.
Measurement measure(const World& world, Workload& workload, int repeats);

}  // namespace carpool
