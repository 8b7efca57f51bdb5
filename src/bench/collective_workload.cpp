// A Barrier, an Allgather(v), a Bcast from each rank in turn, a sum of unsigned words, or a round of several.
#include <climits>
#include <numeric>

#include "bench/workload.h"
#include "common/error.h"
#include "common/format.h"

namespace carpool::bench {
namespace {

bool gathers(BenchCase bench_case) {
  return bench_case.operation == Operation::allgather || bench_case.operation == Operation::allgatherv;
}

class CollectiveWorkload final : public Workload {
 public:
  CollectiveWorkload(const World& world, BenchCase bench_case, std::size_t size)
      : Workload(world),
        case_(bench_case),
        bytes_(static_cast<int>(size)),
        counts_(gathers(bench_case) ? world.ranks : 1, bytes_),
        offsets_(counts_.size()),
        send_((size + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t)),
        receive_(size * counts_.size()) {
    std::exclusive_scan(counts_.begin(), counts_.end(), offsets_.begin(), 0);
    if (bench_case.operation == Operation::allreduce) sums_.resize(send_.size());
    if (bench_case.setting == BenchCase::in_a_round) sums_.resize(1);
  }

  void verify(const Implementation& impl, int /*set*/) const override {
    if (case_.operation == Operation::bcast && root() != world().rank)
      verify_block(impl, root(), 0, receive_);
    for (int sender = 0; gathers(case_) && sender < world().ranks; ++sender)
      verify_block(impl, sender, 0, std::span(receive_).subspan(offsets_[sender], bytes_));
    for (std::size_t index = 0; index < sums_.size(); ++index) {
      std::uint64_t sum = 0;
      for (int sender = 0; sender < world().ranks; ++sender) sum += word(sender, index);
      if (sums_[index] != sum) throw Error(formatted("{} gave rank {} a wrong sum", impl.name, world().rank));
    }
  }

 private:
  void rewrite() override { fill(send_); }
  int root() const { return static_cast<int>(calls() % static_cast<std::uint64_t>(world().ranks)); }

  void call(const Implementation& impl, int /*set*/) override {
    if (case_.setting == BenchCase::in_a_round) call(impl, Operation::allreduce);
    call(impl, case_.operation);
    if (case_.setting == BenchCase::in_a_round) call(impl, Operation::barrier);
  }

  void call(const Implementation& impl, Operation operation) {
    MPI_Comm comm = world().comm;
    if (operation == Operation::allgather) {
      impl.Allgather(send_.data(), bytes_, MPI_BYTE, receive_.data(), bytes_, MPI_BYTE, comm);
    } else if (operation == Operation::allgatherv) {
      impl.Allgatherv(send_.data(), bytes_, MPI_BYTE, receive_.data(), counts_.data(), offsets_.data(),
                      MPI_BYTE, comm);
    } else if (operation == Operation::bcast) {
      void* buffer = root() == world().rank ? static_cast<void*>(send_.data()) : receive_.data();
      impl.Bcast(buffer, bytes_, MPI_BYTE, root(), comm);
    } else if (operation == Operation::allreduce) {
      impl.Allreduce(send_.data(), sums_.data(), static_cast<int>(sums_.size()), MPI_UINT64_T, MPI_SUM, comm);
    } else if (operation == Operation::barrier) {
      impl.Barrier(comm);
    } else {
      throw Error(formatted("there is no workload for {}", name_of(operation)));
    }
  }

  BenchCase case_;
  int bytes_;
  std::vector<int> counts_;
  std::vector<int> offsets_;
  std::vector<std::uint64_t> send_;
  std::vector<std::uint64_t> sums_;
  std::vector<std::uint8_t> receive_;
};

}  // namespace

std::unique_ptr<Workload> make_collective_workload(const World& world, BenchCase bench_case,
                                                   std::size_t size) {
  const double bytes = static_cast<double>(size) * (gathers(bench_case) ? world.ranks : 1);
  if (bytes > INT_MAX || !world.has_memory_for(3 * static_cast<double>(size) + bytes)) return nullptr;
  return std::make_unique<CollectiveWorkload>(world, bench_case, size);
}

}  // namespace carpool::bench
