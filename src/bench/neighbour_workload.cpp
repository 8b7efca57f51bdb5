// An exchange with the up to 26 ranks around each rank of a periodic grid in three dimensions.
#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "bench/any_form_workload.h"

namespace carpool::bench {
namespace {

constexpr int kStencilPoints = 27;

std::vector<int> ranks_around(int rank, int ranks) {
  std::array<int, 3> sides{};
  MPI_Dims_create(ranks, 3, sides.data());
  std::set<int> around;
  for (int point = 0; point < kStencilPoints; ++point) {
    int neighbour = 0;
    for (int stride = 1, steps = point; const int side : sides) {
      neighbour += (rank / stride + side + steps % 3 - 1) % side * stride;
      stride *= side;
      steps /= 3;
    }
    if (neighbour != rank || ranks == 1) around.insert(neighbour);
  }
  return {around.begin(), around.end()};
}

class NeighbourWorkload final : public AnyFormWorkload {
 public:
  NeighbourWorkload(const World& world, BenchCase bench_case, std::size_t size)
      : AnyFormWorkload(world, bench_case),
        neighbours_(ranks_around(world.rank, world.ranks)),
        counts_(neighbours_.size(), static_cast<int>(size)),
        types_(neighbours_.size(), MPI_BYTE),
        send_(size * neighbours_.size() / sizeof(std::uint64_t) + 1),
        receive_(size * neighbours_.size()) {
    for (std::size_t edge = 0; edge < neighbours_.size(); ++edge)
      offsets_.push_back(static_cast<int>(edge * size));
    addresses_.assign(offsets_.begin(), offsets_.end());
    const auto degree = static_cast<int>(neighbours_.size());
    const std::vector<int> weights(degree, 1);
    MPI_Dist_graph_create_adjacent(world.comm, degree, neighbours_.data(), weights.data(), degree,
                                   neighbours_.data(), weights.data(), MPI_INFO_NULL, 0, &graph_);
  }

  ~NeighbourWorkload() override {
    free_requests();
    MPI_Comm_free(&graph_);
  }

  MPI_Comm comm() const override { return graph_; }

  double blocks_to_other_nodes() const override {
    const auto is_remote = [this](int rank) {
      return world().node_of[rank] != world().node_of[world().rank];
    };
    return static_cast<double>(std::ranges::count_if(neighbours_, is_remote));
  }

  void verify(const Implementation& impl, int /*set*/) const override {
    const bool gathers =
        collective() == Operation::neighbor_allgather || collective() == Operation::neighbor_allgatherv;
    for (std::size_t edge = 0; const int sender : neighbours_) {
      const std::vector<int> theirs = ranks_around(sender, world().ranks);
      const int offset = gathers ? 0 : offsets_[std::ranges::find(theirs, world().rank) - theirs.begin()];
      verify_block(impl, sender, offset, std::span(receive_).subspan(offsets_[edge++], counts_.front()));
    }
  }

 private:
  void rewrite() override { fill(send_); }

  void call(const Implementation& impl, int /*set*/) override {
    const void* from = send_.data();
    void* to = receive_.data();
    const int bytes = counts_.front();
    const int* counts = counts_.data();
    const int* offsets = offsets_.data();
    MPI_Datatype type = MPI_BYTE;
    switch (collective()) {
      case Operation::neighbor_allgather:
        return run(impl, CARPOOL_FORMS_OF(Neighbor_allgather, Ineighbor_allgather), from, bytes, type, to,
                   bytes, type);
      case Operation::neighbor_allgatherv:
        return run(impl, CARPOOL_FORMS_OF(Neighbor_allgatherv, Ineighbor_allgatherv), from, bytes, type, to,
                   counts, offsets, type);
      case Operation::neighbor_alltoall:
        return run(impl, CARPOOL_FORMS_OF(Neighbor_alltoall, Ineighbor_alltoall), from, bytes, type, to,
                   bytes, type);
      case Operation::neighbor_alltoallv:
        return run(impl, CARPOOL_FORMS_OF(Neighbor_alltoallv, Ineighbor_alltoallv), from, counts, offsets,
                   type, to, counts, offsets, type);
      default:
        return run(impl, CARPOOL_FORMS_OF(Neighbor_alltoallw, Ineighbor_alltoallw), from, counts,
                   addresses_.data(), types_.data(), to, counts, addresses_.data(), types_.data());
    }
  }

  std::vector<int> neighbours_;
  std::vector<int> counts_;
  std::vector<int> offsets_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Datatype> types_;
  std::vector<std::uint64_t> send_;
  std::vector<std::uint8_t> receive_;
  MPI_Comm graph_ = MPI_COMM_NULL;
};

}  // namespace

std::unique_ptr<Workload> make_neighbour_workload(const World& world, BenchCase bench_case,
                                                  std::size_t size) {
  const double bytes = static_cast<double>(size) * std::min(kStencilPoints, world.ranks);
  if (bytes > INT_MAX || !world.has_memory_for(3 * bytes)) return nullptr;
  return std::make_unique<NeighbourWorkload>(world, bench_case, size);
}

}  // namespace carpool::bench
