#include "runtime/shm/arena.h"

#include <utility>

namespace carpool::runtime {

static_assert(sizeof(SegmentHeader) <= Staging::kHeaderBytes);

Arena::Arena(Segments& segments, const std::string& directory, Staging staging)
    : segment_(segments.create(directory, staging.regions() + staging.scratch())),
      regions_(segment_, {Staging::kHeaderBytes, staging.first_room()}),
      scratch_(segment_, {staging.regions(), staging.scratch()}) {}

std::size_t Arena::region_room() {
  const std::lock_guard lock(mutex_);
  reclaim_retired();
  return regions_.free_bytes();
}

Arena::Grant Arena::try_region(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  reclaim_retired();
  const std::optional<Extent> extent = regions_.take(bytes);
  if (!extent) return {nullptr, regions_.was_refused_memory() ? Reason::no_shared_memory : Reason::no_lease};
  new (segment_.at(extent->offset)) RegionHeader{};
  return {std::make_unique<Region>(*this, *extent)};
}

void Arena::reclaim_retired() {
  std::erase_if(retired_, [this](const Retired& retired) {
    const auto* header = reinterpret_cast<const RegionHeader*>(segment_.at(retired.region.offset));
    if (header->departures.load(std::memory_order_acquire) != retired.sharers) return false;
    regions_.give_back(retired.region);
    for (const Extent& extent : retired.scratch) scratch_.give_back(extent);
    return true;
  });
}

Extent Arena::take_scratch(std::size_t bytes) {
  reclaim_retired();
  if (const auto extent = scratch_.take(bytes)) return *extent;
  for (Scratch* holder : holders_) holder->surrender_if_idle();
  return scratch_.take(bytes).value_or(Extent{});
}

Region::~Region() {
  const std::lock_guard lock(arena_.mutex_);
  arena_.retired_.push_back(std::move(remains_));
}

Scratch::Scratch(Region& region, std::function<bool()> is_read)
    : region_(region), is_read_(std::move(is_read)) {
  const std::lock_guard lock(region_.arena_.mutex_);
  region_.arena_.holders_.insert(this);
}

Scratch::~Scratch() {
  const std::lock_guard lock(region_.arena_.mutex_);
  region_.arena_.holders_.erase(this);
  surrender_if_idle();
  region_.remains_.scratch.push_back(extent_);
}

bool Scratch::try_hold(std::size_t bytes) {
  if (!busy_.exchange(true, std::memory_order_acquire) && extent_.bytes >= bytes) return true;

  // Others mark the space busy only under this lock, so after it the space is ours in either case.
  Arena& arena = region_.arena_;
  const std::lock_guard lock(arena.mutex_);
  busy_.store(true, std::memory_order_relaxed);
  arena.scratch_.give_back(extent_);
  extent_ = arena.take_scratch(bytes);
  if (extent_.bytes == 0) park();
  return extent_.bytes != 0;
}

void Scratch::surrender_if_idle() {
  if (busy_.exchange(true, std::memory_order_acquire)) return;
  if (extent_.bytes != 0 && is_read_()) region_.arena_.scratch_.give_back(std::exchange(extent_, {}));
  park();
}

}  // namespace carpool::runtime
