#include "runtime/mpi/state/neighbours.h"

#include <algorithm>

#include "runtime/mpi/host/handles.h"

namespace carpool::runtime {
namespace {

bool has_repeats(std::vector<int> ranks) {
  std::erase(ranks, MPI_PROC_NULL);
  std::ranges::sort(ranks);
  return std::ranges::adjacent_find(ranks) != ranks.end();
}

Neighbours in_distributed_graph(MPI_Comm comm) {
  int in = 0;
  int out = 0;
  query<int>(mpi().Dist_graph_neighbors_count, comm, &in, &out);
  // One more, since an MPI may refuse a null array.
  std::vector<int> ranks(in + out + 1);
  std::vector<int> weights(ranks.size());
  check(mpi().Dist_graph_neighbors(comm, in, ranks.data(), weights.data(), out, &ranks[in], &weights[in]));
  return {{ranks.begin(), ranks.begin() + in}, {ranks.begin() + in, ranks.end() - 1}};
}

}  // namespace

std::optional<Neighbours> Neighbours::of(MPI_Comm comm) {
  const int topology = query<int>(mpi().Topo_test, comm);
  if (topology == MPI_UNDEFINED) return std::nullopt;
  if (topology == MPI_DIST_GRAPH) return in_distributed_graph(comm);
  std::vector<int> ranks;
  if (topology == MPI_CART) {
    ranks.resize(2 * static_cast<std::size_t>(query<int>(mpi().Cartdim_get, comm)));
    for (std::size_t edge = 0; edge < ranks.size(); edge += 2)
      check(mpi().Cart_shift(comm, static_cast<int>(edge / 2), 1, &ranks[edge], &ranks[edge + 1]));
  } else {
    const int rank = query<int>(mpi().Comm_rank, comm);
    ranks.resize(query<int>(mpi().Graph_neighbors_count, comm, rank));
    if (!ranks.empty())
      check(mpi().Graph_neighbors(comm, rank, static_cast<int>(ranks.size()), ranks.data()));
  }
  return Neighbours{ranks, ranks, topology == MPI_CART};
}

bool Neighbours::are_usual() const {
  return !(sources.empty() && destinations.empty()) && !has_repeats(sources) && !has_repeats(destinations);
}

}  // namespace carpool::runtime
