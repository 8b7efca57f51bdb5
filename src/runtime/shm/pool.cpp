#include "runtime/shm/pool.h"

#include <algorithm>

namespace carpool::runtime {

Pool::Pool(const Segment& segment, Extent range)
    : segment_(segment),
      range_(range),
      free_bytes_at_{{range.offset, range.bytes}},
      free_bytes_(range.bytes),
      backed_end_(range.offset) {}

std::optional<Extent> Pool::take(std::size_t bytes) {
  bytes = round_up(bytes, kCacheLine);
  const auto gap = std::find_if(free_bytes_at_.begin(), free_bytes_at_.end(),
                                [bytes](const auto& entry) { return entry.second >= bytes; });
  was_refused_memory_ = gap != free_bytes_at_.end() && !back_up_to(gap->first + bytes);
  if (gap == free_bytes_at_.end() || was_refused_memory_) return std::nullopt;

  const Extent taken{gap->first, bytes};
  if (gap->second > bytes) free_bytes_at_.emplace(taken.end(), gap->second - bytes);
  free_bytes_at_.erase(gap);
  free_bytes_ -= bytes;
  return taken;
}

void Pool::give_back(Extent extent) {
  if (extent.bytes == 0) return;
  free_bytes_ += extent.bytes;
  auto next = free_bytes_at_.lower_bound(extent.offset);
  if (next != free_bytes_at_.end() && next->first == extent.end()) {
    extent.bytes += next->second;
    next = free_bytes_at_.erase(next);
  }
  if (next != free_bytes_at_.begin()) {
    auto& [offset, bytes] = *std::prev(next);
    if (offset + bytes == extent.offset) {
      bytes += extent.bytes;
      return;
    }
  }
  free_bytes_at_.emplace_hint(next, extent.offset, extent.bytes);
}

bool Pool::back_up_to(std::size_t end) {
  if (end <= backed_end_) return true;
  constexpr std::size_t kGrowth = 16 * kKiB;
  end = std::min(round_up(end, kGrowth), range_.end());
  if (!segment_.reserve(backed_end_, end - backed_end_)) return false;
  backed_end_ = end;
  return true;
}

}  // namespace carpool::runtime
