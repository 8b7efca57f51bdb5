// Sums of doubles. The operands are whole numbers, so that every order gives the same result.
#include <climits>

#include "bench/any_form_workload.h"
#include "common/format.h"

namespace carpool::bench {
namespace {

int parts_of(Operation operation, const World& world) {
  return name_of(blocking_form(operation)).starts_with("reduce_scatter") ? world.ranks : 1;
}

class ReductionWorkload final : public AnyFormWorkload {
 public:
  ReductionWorkload(const World& world, BenchCase bench_case, std::size_t size)
      : AnyFormWorkload(world, bench_case),
        sums_((size + sizeof(double) - 1) / sizeof(double)),
        counts_(parts_of(collective(), world), static_cast<int>(sums_.size())),
        operands_(sums_.size() * counts_.size()) {}

  void verify(const Implementation& impl, int /*set*/) const override {
    const int rank = world().rank;
    int senders = collective() == Operation::reduce && rank != root() ? 0 : world().ranks;
    if (collective() == Operation::scan || collective() == Operation::exscan)
      senders = collective() == Operation::scan ? rank + 1 : rank;
    const std::size_t first = counts_.size() > 1 ? rank * sums_.size() : 0;
    double of_ranks = 0;
    for (int sender = 0; sender < senders; ++sender) of_ranks += share_of(sender);
    for (std::size_t index = 0; senders > 0 && index < sums_.size(); ++index) {
      if (sums_[index] != of_ranks + static_cast<double>(senders * (first + index)))
        throw Error(formatted("{} gave rank {} a wrong sum", impl.name, rank));
    }
  }

 private:
  double share_of(int sender) const { return static_cast<double>(word(sender, 0) >> 40U); }

  void rewrite() override {
    const double share = share_of(world().rank);
    for (int index = 0; double& operand : operands_) operand = share + index++;
  }

  void call(const Implementation& impl, int /*set*/) override {
    const auto sum = [&](auto forms, auto count, auto... root_if_any) {
      run(impl, forms, operands_.data(), sums_.data(), count, MPI_DOUBLE, MPI_SUM, root_if_any...);
    };
    const int count = counts_.front();
    switch (collective()) {
      case Operation::reduce: return sum(CARPOOL_FORMS_OF(Reduce, Ireduce), count, root());
      case Operation::reduce_scatter:
        return sum(CARPOOL_FORMS_OF(Reduce_scatter, Ireduce_scatter), counts_.data());
      case Operation::reduce_scatter_block:
        return sum(CARPOOL_FORMS_OF(Reduce_scatter_block, Ireduce_scatter_block), count);
      case Operation::scan: return sum(CARPOOL_FORMS_OF(Scan, Iscan), count);
      case Operation::exscan: return sum(CARPOOL_FORMS_OF(Exscan, Iexscan), count);
      default: return sum(CARPOOL_FORMS_OF(Allreduce, Iallreduce), count);
    }
  }

  std::vector<double> sums_;
  std::vector<int> counts_;
  std::vector<double> operands_;
};

}  // namespace

std::unique_ptr<Workload> make_reduction_workload(const World& world, BenchCase bench_case,
                                                  std::size_t size) {
  const double bytes = static_cast<double>(size) * parts_of(bench_case.operation, world);
  if (bytes > INT_MAX || !world.has_memory_for(4 * bytes)) return nullptr;
  return std::make_unique<ReductionWorkload>(world, bench_case, size);
}

}  // namespace carpool::bench
