// Exact totals of a rank's MPI calls by site, size, locality and kind of memory, and their course over time.
// Its size is bounded: time resolution halves as the run grows, and too many sites lose detail but no time.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "common/profile_format/records.h"

namespace carpool::runtime {

// Where a call was made, as addresses of this process.
struct CallPath {
  std::array<std::uintptr_t, kSiteDepth> stack{};
  std::uint16_t operation = 0;
  CallKind kind{};
};

struct FinishedCall {
  double began;
  double ended;
  std::uint64_t bytes;
  std::uint16_t site;
  SizeClass size_class;
  Locality locality;
  std::uint32_t calls = 1;
  MemoryKind memory = MemoryKind::host;
  std::uint32_t members = 0;
};

class CallStats {
 public:
  static constexpr std::size_t kMostDetailedSites = 1024;
  static constexpr std::size_t kMostDetailedTotals = 2048;
  static constexpr std::size_t kMostWindows = 256;

  // Calls with equal keys share a site.
  std::uint16_t site_of(std::uint64_t key, CallPath path);
  std::span<const CallPath> paths() const { return paths_; }
  // After a module is unloaded, its addresses may mean other code.
  void forget_keys();

  void add(const FinishedCall& call);

  // Everything but the sites. A call still under way since `unfinished_since` shows in the windows.
  void copy_to(RankRecord& record, double unfinished_since) const;

 private:
  struct Windows {
    void cover(double began, double ended);
    void close_last();

    std::vector<TimeWindow> rows;
    double seconds = 0.004;
    double covered_until = 0;
    double last_ends_at = seconds;
    double seconds_in_last = 0;
    std::uint64_t calls_in_last = 0;
  };

  struct Entry {
    CallTotal total;
    std::uint64_t period_calls;
    double period_seconds;
  };

  Entry& entry_of(const FinishedCall& call);
  void add_open_period_to(std::vector<PeriodTotal>& periods) const;
  void open_period_at(double time);
  void halve_periods();

  std::vector<CallPath> paths_;
  std::unordered_map<std::uint64_t, std::uint16_t> site_by_key_;
  std::vector<Entry> entries_;
  std::vector<std::vector<std::uint16_t>> entries_of_site_;
  std::vector<PeriodTotal> closed_periods_;
  double period_seconds_ = 0.016;
  std::uint16_t period_ = 0;
  Windows windows_;
  double last_progress_ = 0;
};

}  // namespace carpool::runtime
