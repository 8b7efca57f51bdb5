// The two things that the benchmark program can do. Both are collective.
#pragma once

#include <string>

#include "bench/world.h"
#include "common/bench_request.h"

namespace carpool::bench {

// Times each case at each size, and rank 0 prints the results.
void run_cases(const World& world, const BenchRequest& request);
// Times messages between the ranks of the first two nodes, and rank 0 writes the machine file.
void measure_machine(const World& world, const std::string& path);

}  // namespace carpool::bench
