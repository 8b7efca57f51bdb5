#pragma once

#include <optional>
#include <vector>

#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// A rank's edges in a communicator's topology, in the order of their blocks. Some may be MPI_PROC_NULL.
struct Neighbours {
  std::vector<int> sources;
  std::vector<int> destinations;
  bool is_cartesian = false;

  // None without a topology.
  static std::optional<Neighbours> of(MPI_Comm comm);

  // Programs leave the calls out on a rank without edges, and the MPIs match repeated edges in different
  // ways. In a Cartesian topology this is the same on all ranks.
  bool are_usual() const;
};

}  // namespace carpool::runtime
