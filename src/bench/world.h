#pragma once

#include <mpi.h>

#include <vector>

namespace carpool {

struct World {
  World();

  double largest(double own) const;
  double sum(double own) const;

  MPI_Comm comm = MPI_COMM_WORLD;
  int rank = 0;
  int ranks = 0;
  int nodes = 0;
  int ranks_on_host = 0;
  std::vector<int> node_of;  // A node goes by its first rank.
};

}  // namespace carpool
