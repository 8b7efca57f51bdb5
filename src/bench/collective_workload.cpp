// The calls that only move bytes, but for the all-to-alls: a Barrier, a Bcast, the gathers and the scatters.
// Also a round of several calls, and a split.
#include <climits>
#include <numeric>

#include "bench/any_form_workload.h"
#include "common/format.h"

namespace carpool::bench {
namespace {

bool has_block_for_each_rank(Operation operation) {
  return blocking_form(operation) != Operation::barrier && blocking_form(operation) != Operation::bcast;
}

class CollectiveWorkload final : public AnyFormWorkload {
 public:
  CollectiveWorkload(const World& world, BenchCase bench_case, std::size_t size)
      : AnyFormWorkload(world, bench_case),
        bytes_(static_cast<int>(size)),
        counts_(has_block_for_each_rank(collective()) ? world.ranks : 1, bytes_),
        offsets_(counts_.size()),
        send_(size * (scatters() ? counts_.size() : 1) / sizeof(std::uint64_t) + 1),
        receive_(size * (scatters() ? 1 : counts_.size())) {
    std::exclusive_scan(counts_.begin(), counts_.end(), offsets_.begin(), 0);
  }

  void verify(const Implementation& impl, int /*set*/) const override {
    const bool is_root = root() == world().rank;
    if (collective() == Operation::bcast && !is_root) verify_block(impl, root(), 0, receive_);
    if (scatters()) verify_block(impl, root(), offsets_[world().rank], receive_);
    const bool gathers =
        collective() == Operation::allgather || collective() == Operation::allgatherv ||
        (is_root && (collective() == Operation::gather || collective() == Operation::gatherv));
    for (int sender = 0; gathers && sender < world().ranks; ++sender)
      verify_block(impl, sender, 0, std::span(receive_).subspan(offsets_[sender], bytes_));
    std::uint64_t sum = 0;
    for (int sender = 0; bench_case().setting == BenchCase::in_a_round && sender < world().ranks; ++sender)
      sum += word(sender, 0);
    if (sum_ != sum) throw Error(formatted("{} gave rank {} a wrong sum", impl.name, world().rank));
  }

 private:
  bool scatters() const { return collective() == Operation::scatter || collective() == Operation::scatterv; }

  void rewrite() override {
    if (!scatters() || root() == world().rank) fill(send_);
  }

  void call(const Implementation& impl, int /*set*/) override {
    if (bench_case().setting == BenchCase::after_a_split) return split(impl);
    const bool is_round = bench_case().setting == BenchCase::in_a_round;
    if (is_round) impl.Allreduce(send_.data(), &sum_, 1, MPI_UINT64_T, MPI_SUM, comm());
    call_collective(impl);
    if (is_round) impl.Barrier(comm());
  }

  void split(const Implementation& impl) {
    constexpr int kCalls = 3;
    MPI_Comm half = MPI_COMM_NULL;
    impl.Comm_split(comm(), world().rank % 2, world().rank, &half);
    for (int call = 0; call < kCalls; ++call) impl.Barrier(half);
    impl.Comm_free(&half);
  }

  void call_collective(const Implementation& impl) {
    void* from = send_.data();
    void* to = receive_.data();
    const int* counts = counts_.data();
    const int* offsets = offsets_.data();
    MPI_Datatype type = MPI_BYTE;
    switch (collective()) {
      case Operation::allgather:
        return run(impl, CARPOOL_FORMS_OF(Allgather, Iallgather), from, bytes_, type, to, bytes_, type);
      case Operation::allgatherv:
        return run(impl, CARPOOL_FORMS_OF(Allgatherv, Iallgatherv), from, bytes_, type, to, counts, offsets,
                   type);
      case Operation::gather:
        return run(impl, CARPOOL_FORMS_OF(Gather, Igather), from, bytes_, type, to, bytes_, type, root());
      case Operation::gatherv:
        return run(impl, CARPOOL_FORMS_OF(Gatherv, Igatherv), from, bytes_, type, to, counts, offsets, type,
                   root());
      case Operation::scatter:
        return run(impl, CARPOOL_FORMS_OF(Scatter, Iscatter), from, bytes_, type, to, bytes_, type, root());
      case Operation::scatterv:
        return run(impl, CARPOOL_FORMS_OF(Scatterv, Iscatterv), from, counts, offsets, type, to, bytes_, type,
                   root());
      case Operation::bcast:
        return run(impl, CARPOOL_FORMS_OF(Bcast, Ibcast), root() == world().rank ? from : to, bytes_, type,
                   root());
      case Operation::barrier: return run(impl, CARPOOL_FORMS_OF(Barrier, Ibarrier));
      default: throw Error(formatted("there is no workload for {}", name_of(collective())));
    }
  }

  int bytes_;
  std::vector<int> counts_;
  std::vector<int> offsets_;
  std::vector<std::uint64_t> send_;
  std::vector<std::uint8_t> receive_;
  std::uint64_t sum_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_collective_workload(const World& world, BenchCase bench_case,
                                                   std::size_t size) {
  const double bytes =
      static_cast<double>(size) * (has_block_for_each_rank(bench_case.operation) ? world.ranks : 1);
  if (bytes > INT_MAX || !world.has_memory_for(3 * static_cast<double>(size) + bytes)) return nullptr;
  return std::make_unique<CollectiveWorkload>(world, bench_case, size);
}

}  // namespace carpool::bench
