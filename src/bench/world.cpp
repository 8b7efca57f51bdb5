#include "bench/world.h"

#include <unistd.h>

#include <set>

#include "bench/implementation.h"
#include "common/settings.h"

namespace carpool::bench {

// The benchmark's own collectives go straight to the MPI, and so stay out of Carpool's counts.
World::World() {
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &ranks_on_host);

  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split(host, static_cast<int>(checked_settings_from_environment().pretend_node_of(rank)), rank,
                 &node);
  int first = rank;
  the_mpi().Bcast(&first, 1, MPI_INT, 0, node);
  MPI_Comm_free(&node);
  MPI_Comm_free(&host);

  node_of.resize(ranks);
  the_mpi().Allgather(&first, 1, MPI_INT, node_of.data(), 1, MPI_INT, comm);
  nodes = static_cast<int>(std::set(node_of.begin(), node_of.end()).size());
}

double World::largest(double own) const {
  the_mpi().Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, comm);
  return own;
}

bool World::has_memory_for(double own_bytes) const {
  const auto memory = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return largest(own_bytes * ranks_on_host / memory) < 0.5;
}

double World::sum(double own) const {
  the_mpi().Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, comm);
  return own;
}

}  // namespace carpool::bench
