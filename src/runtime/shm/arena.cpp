#include "runtime/shm/arena.h"

#include <algorithm>
#include <utility>

namespace carpool::runtime {

std::optional<Extent> Pool::allocate(std::size_t bytes) {
  bytes = round_up(bytes, kCacheLine);
  const auto gap =
      std::ranges::find_if(free_bytes_at_, [bytes](const auto& entry) { return entry.second >= bytes; });
  was_refused_memory_ = gap != free_bytes_at_.end() && !commit_up_to(gap->first + bytes);
  if (gap == free_bytes_at_.end() || was_refused_memory_) return std::nullopt;

  const Extent allocated{gap->first, bytes};
  if (gap->second > bytes) free_bytes_at_.emplace(allocated.end(), gap->second - bytes);
  free_bytes_at_.erase(gap);
  free_bytes_ -= bytes;
  return allocated;
}

void Pool::deallocate(Extent extent) {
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

bool Pool::commit_up_to(std::size_t end) {
  if (end <= committed_end_) return true;
  constexpr std::size_t kGrowth = 16 * kKiB;
  end = std::min(round_up(end, kGrowth), range_.end());
  if (!segment_.reserve(committed_end_, end - committed_end_)) return false;
  committed_end_ = end;
  return true;
}

static_assert(sizeof(SegmentHeader) <= Staging::kHeaderBytes);

Arena::Arena(Segments& segments, const std::string& directory, Staging staging)
    : segment_(segments.create(directory, staging.regions() + staging.scratch())),
      regions_(segment_, {Staging::kHeaderBytes, staging.first_room()}),
      scratch_(segment_, {staging.regions(), staging.scratch()}) {}

std::size_t Arena::region_room() {
  const std::lock_guard lock(mutex_);
  reclaim();
  return regions_.free_bytes();
}

Arena::Grant Arena::try_region(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  reclaim();
  const std::optional<Extent> extent = regions_.allocate(bytes);
  if (!extent) return {nullptr, regions_.was_refused_memory() ? Reason::no_shared_memory : Reason::no_lease};
  new (segment_.at(extent->offset)) RegionHeader{};
  return {std::make_unique<Region>(*this, *extent)};
}

void Arena::reclaim() {
  std::erase_if(freed_, [this](const Freed& freed) {
    const auto* header = reinterpret_cast<const RegionHeader*>(segment_.at(freed.region.offset));
    if (header->detached.load(std::memory_order_acquire) != freed.sharers) return false;
    regions_.deallocate(freed.region);
    for (const Extent& extent : freed.scratch) scratch_.deallocate(extent);
    return true;
  });
}

Extent Arena::allocate_scratch(std::size_t bytes) {
  reclaim();
  if (const auto extent = scratch_.allocate(bytes)) return *extent;
  for (Scratch* user : scratch_users_) user->evict_if_idle();
  return scratch_.allocate(bytes).value_or(Extent{});
}

Region::~Region() {
  const std::lock_guard lock(arena_.mutex_);
  arena_.freed_.push_back(std::move(extents_));
}

Scratch::Scratch(Region& region, std::function<bool()> is_read)
    : region_(region), is_read_(std::move(is_read)) {
  const std::lock_guard lock(region_.arena_.mutex_);
  region_.arena_.scratch_users_.insert(this);
}

Scratch::~Scratch() {
  const std::lock_guard lock(region_.arena_.mutex_);
  region_.arena_.scratch_users_.erase(this);
  evict_if_idle();
  region_.extents_.scratch.push_back(extent_);
}

bool Scratch::try_acquire(std::size_t bytes) {
  if (!busy_.exchange(true, std::memory_order_acquire) && extent_.bytes >= bytes) return true;

  // Other threads mark the space busy only under this lock, so with the lock it is ours in either case.
  Arena& arena = region_.arena_;
  const std::lock_guard lock(arena.mutex_);
  busy_.store(true, std::memory_order_relaxed);
  arena.scratch_.deallocate(extent_);
  extent_ = arena.allocate_scratch(bytes);
  if (extent_.bytes == 0) release();
  return extent_.bytes != 0;
}

void Scratch::evict_if_idle() {
  if (busy_.exchange(true, std::memory_order_acquire)) return;
  if (extent_.bytes != 0 && is_read_()) region_.arena_.scratch_.deallocate(std::exchange(extent_, {}));
  release();
}

}  // namespace carpool::runtime
