#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>

#include "common/operation.h"
#include "common/reason.h"
#include "runtime/engine/threading.h"
#include "runtime/engine/traffic.h"

namespace carpool::runtime {

// What became of this process's calls.
class Stats {
 public:
  using Counter = std::atomic<std::uint64_t>;

  struct Counts {
    std::array<Counter, kReasonTexts.size()> calls_by_reason{};  // The accelerated ones have none.
    std::array<Counter, kProtocolNames.size()> bytes_by_protocol{};
    Counter messages{};
    Counter forwarded{};
    std::atomic<std::int64_t> nanoseconds_saved{};

    std::uint64_t accelerated() const { return calls_by_reason.front(); }
    std::uint64_t calls() const;
  };

  // The operation, the ranks of the communicator, and the largest block of the size class if there is one.
  using TuningName = std::tuple<Operation, int, std::size_t>;

  struct Result {
    bool has_carpool_won;
    int leaders;  // Zero if the winner has no bundles, and the limit then means nothing.
    std::size_t bundle_limit;
    double mpi_seconds;
    double carpool_seconds;
  };

  struct Verification {
    Counter calls{};
    Counter differing_calls{};
  };

  Verification& verification() { return verification_; }
  Counter& device_transfers() { return device_transfers_; }
  void explored() { count_up(explored_calls_, 1); }

  void saved(Operation operation, double seconds) {
    count_up(counts_of(operation).nanoseconds_saved, static_cast<std::int64_t>(seconds * 1e9));
  }

  void decided(const TuningName& name, const Result& result) {
    const std::lock_guard lock(mutex_);
    results_.insert_or_assign(name, result);
  }

  // The latest of each name. For the end, when no autotuner runs.
  const std::map<TuningName, Result>& results() const { return results_; }

  void passed_through(Operation operation, Reason reason) {
    count_up(counts_of(operation).calls_by_reason[static_cast<std::size_t>(reason)], 1);
  }

  [[gnu::always_inline]] void accelerated(Operation operation, const Traffic& traffic) {
    Counts& counts = counts_of(operation);
    count_up(counts.calls_by_reason.front(), 1);
    for (std::size_t protocol = 0; protocol < traffic.bytes.size(); ++protocol)
      count_up(counts.bytes_by_protocol[protocol], traffic.bytes[protocol]);
    count_up(counts.messages, traffic.messages);
    if (traffic.is_forwarded) count_up(counts.forwarded, 1);
    if (traffic.fallbacks != 0) fallbacks_.fetch_or(traffic.fallbacks, std::memory_order_relaxed);
  }

  const Counts& of(std::size_t operation) const { return counts_[operation]; }
  void for_each_count(const auto& visit) const {
    for (std::size_t operation = 0; operation < counts_.size(); ++operation) {
      for (std::size_t reason = 0; reason < kReasonTexts.size(); ++reason) {
        if (const std::uint64_t calls = counts_[operation].calls_by_reason[reason]; calls > 0)
          visit(static_cast<Operation>(operation), static_cast<Reason>(reason), calls);
      }
    }
  }
  bool has_seen(Fallback fallback) const { return (fallbacks_ >> static_cast<unsigned>(fallback) & 1U) != 0; }

  // A total over all operations, by its name in docs/usage.md.
  std::optional<std::uint64_t> total(std::string_view name) const;

 private:
  Counts& counts_of(Operation operation) { return counts_[static_cast<std::size_t>(operation)]; }

  std::array<Counts, kOperationNames.size()> counts_{};
  std::atomic<unsigned> fallbacks_ = 0;
  Verification verification_;
  Counter explored_calls_{};
  Counter device_transfers_{};
  std::mutex mutex_;
  std::map<TuningName, Result> results_;
};

}  // namespace carpool::runtime
