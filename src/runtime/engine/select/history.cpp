#include "runtime/engine/select/history.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace carpool::runtime {
namespace {

auto is_about(Operation operation, std::size_t size_class) {
  return [=](const TuningHistory::Result& result) {
    return result.operation == static_cast<int>(operation) && std::cmp_equal(result.size_class, size_class);
  };
}

}  // namespace

void TuningHistory::note(const Layout& layout, Operation operation, std::size_t size_class,
                         const Autotuner::Decision& decision) {
  const std::lock_guard lock(mutex_);
  std::vector<Result>& results = results_[shape_of(layout)];
  std::erase_if(results, is_about(operation, size_class));
  results.push_back({static_cast<int>(operation), static_cast<int>(size_class),
                     decision.winner == Autotuner::kMpi ? 1 : 0, std::llround(decision.mpi_seconds * 1e9),
                     std::llround(decision.carpool_seconds * 1e9)});
}

std::vector<TuningHistory::Result> TuningHistory::agree_on_results(const Layout& layout, int rank,
                                                                   const Autotuner::SumOverRanks& sum) {
  std::unique_lock lock(mutex_);
  const auto known = results_.find(shape_of(layout));
  std::vector<Result> results = rank == 0 && known != results_.end() ? known->second : std::vector<Result>();
  lock.unlock();
  std::int64_t count = std::ssize(results);
  sum({&count, 1});
  if (count == 0) return {};
  results.resize(count);
  std::vector<std::int64_t> words(count * sizeof(Result) / sizeof(std::int64_t));
  std::memcpy(words.data(), results.data(), std::span(words).size_bytes());
  sum(words);
  std::memcpy(results.data(), words.data(), std::span(words).size_bytes());
  return results;
}

std::optional<Autotuner::Decision> TuningHistory::find(std::span<const Result> results, Operation operation,
                                                       std::size_t size_class) {
  const auto found = std::ranges::find_if(results, is_about(operation, size_class));
  if (found == results.end()) return std::nullopt;
  return Autotuner::Decision{found->has_mpi_won != 0 ? Autotuner::kMpi : Autotuner::kPlain,
                             static_cast<double>(found->mpi_nanoseconds) * 1e-9,
                             static_cast<double>(found->carpool_nanoseconds) * 1e-9};
}

}  // namespace carpool::runtime
