#pragma once

#include <functional>
#include <optional>
#include <string>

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
double time_the_mpi(const World& world, Workload& workload);

struct ForcedAlgorithm {
  std::string name;
  double seconds;
};

// Collective, once MPI_T has started. None if the MPI has no algorithms to force for this call.
using MakeWorkload = std::function<std::unique_ptr<Workload>(const World&)>;
std::optional<ForcedAlgorithm> fastest_forced_algorithm(const World& world, BenchCase bench_case,
                                                        const MakeWorkload& make_workload);

}  // namespace carpool::bench
