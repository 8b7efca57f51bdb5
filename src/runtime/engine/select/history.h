// What this process's autotuners have decided, by the shape of their communicators. A new communicator of a
// known shape starts from there, and so a program that makes many does not pay for the same trials again.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "common/operation.h"
#include "common/plan/layout.h"
#include "runtime/engine/select/autotuner.h"

namespace carpool::runtime {

class TuningHistory {
 public:
  // In whole numbers, so that a sum over the ranks can carry it.
  struct Result {
    std::int64_t operation;
    std::int64_t size_class;
    std::int64_t has_mpi_won;
    std::int64_t mpi_nanoseconds;
    std::int64_t carpool_nanoseconds;
  };

  void note(const Layout& layout, Operation operation, std::size_t size_class,
            const Autotuner::Decision& decision);

  // Collective. Histories differ between ranks, so all take that of rank 0.
  std::vector<Result> agree_on_results(const Layout& layout, int rank, const Autotuner::SumOverRanks& sum);

  static std::optional<Autotuner::Decision> find(std::span<const Result> results, Operation operation,
                                                 std::size_t size_class);

 private:
  using Shape = std::array<int, 3>;
  static Shape shape_of(const Layout& layout) {
    return {layout.ranks(), layout.nodes(), layout.largest_node_size()};
  }

  std::mutex mutex_;
  std::map<Shape, std::vector<Result>> results_;
};

}  // namespace carpool::runtime
