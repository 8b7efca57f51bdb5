#include "runtime/shm/arena.h"

#include <utility>

namespace carpool::runtime {

static_assert(sizeof(SegmentHeader) <= Staging::kHeaderBytes);

Arena::Arena(Segments& segments, const std::string& directory, Staging staging)
    : segment_(segments.create(directory, staging.leases() + staging.bulk())),
      leases_(segment_, {Staging::kHeaderBytes, staging.first_room()}),
      bulk_(segment_, {staging.leases(), staging.bulk()}) {}

std::size_t Arena::lease_room() {
  const std::lock_guard lock(mutex_);
  reclaim_retired();
  return leases_.free_bytes();
}

Arena::Grant Arena::try_lease(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  reclaim_retired();
  const std::optional<Extent> extent = leases_.take(bytes);
  if (!extent) return {nullptr, leases_.was_refused_memory() ? Reason::no_shared_memory : Reason::no_lease};
  new (segment_.at(extent->offset)) LeaseHeader{};
  return {std::make_unique<Lease>(*this, *extent)};
}

void Arena::reclaim_retired() {
  std::erase_if(retired_, [this](const Retired& retired) {
    const auto* header = reinterpret_cast<const LeaseHeader*>(segment_.at(retired.lease.offset));
    if (header->departures.load(std::memory_order_acquire) != retired.sharers) return false;
    leases_.give_back(retired.lease);
    for (const Extent& extent : retired.bulk) bulk_.give_back(extent);
    return true;
  });
}

Extent Arena::take_bulk(std::size_t bytes) {
  reclaim_retired();
  if (const auto extent = bulk_.take(bytes)) return *extent;
  for (Bulk* holder : holders_) holder->surrender_if_idle();
  return bulk_.take(bytes).value_or(Extent{});
}

Lease::~Lease() {
  const std::lock_guard lock(arena_.mutex_);
  arena_.retired_.push_back(std::move(remains_));
}

Bulk::Bulk(Lease& lease, std::function<bool()> is_read) : lease_(lease), is_read_(std::move(is_read)) {
  const std::lock_guard lock(lease_.arena_.mutex_);
  lease_.arena_.holders_.insert(this);
}

Bulk::~Bulk() {
  const std::lock_guard lock(lease_.arena_.mutex_);
  lease_.arena_.holders_.erase(this);
  surrender_if_idle();
  lease_.remains_.bulk.push_back(extent_);
}

bool Bulk::try_hold(std::size_t bytes) {
  if (!busy_.exchange(true, std::memory_order_acquire) && extent_.bytes >= bytes) return true;

  // Others mark the space busy only under this lock, so after it the space is ours in either case.
  Arena& arena = lease_.arena_;
  const std::lock_guard lock(arena.mutex_);
  busy_.store(true, std::memory_order_relaxed);
  arena.bulk_.give_back(extent_);
  extent_ = arena.take_bulk(bytes);
  if (extent_.bytes == 0) park();
  return extent_.bytes != 0;
}

void Bulk::surrender_if_idle() {
  if (busy_.exchange(true, std::memory_order_acquire)) return;
  if (extent_.bytes != 0 && is_read_()) lease_.arena_.bulk_.give_back(std::exchange(extent_, {}));
  park();
}

}  // namespace carpool::runtime
