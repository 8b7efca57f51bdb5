// The sizes at which MPICH, Open MPI and UCX change their algorithm or their protocol, by default.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tool/readers/result_table.h"

namespace carpool::tool {

struct Threshold {
  std::string change;  // "MPICH leaves Bruck's algorithm above 256 B"
  std::string setting;
};

// Those that part the two sizes, the likeliest first.
std::vector<Threshold> thresholds_between(std::uint64_t before, std::uint64_t after, const ResultTable& table,
                                          MpiFamily mpi);

}  // namespace carpool::tool
