#pragma once

#include <mpi.h>

#include <vector>

namespace carpool::bench {

struct World {
  World();

  double largest(double own) const;
  double sum(double own) const;
  // Whether the ranks would leave half of each host's memory free.
  bool has_memory_for(double own_bytes) const;

  MPI_Comm comm = MPI_COMM_WORLD;
  int rank = 0;
  int ranks = 0;
  int nodes = 0;
  int ranks_on_host = 0;
  std::vector<int> node_of;  // A node goes by its first rank.
};

}  // namespace carpool::bench
