// The owner's view of its segment. A communicator leases a little of it for life, and tries for bulk space
// call by call. Nothing here ever waits for space.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "common/non_movable.h"
#include "runtime/shm/pool.h"
#include "common/sys/segment.h"
#include "common/reason.h"
#include "common/plan/staging.h"

namespace carpool::runtime {

class Bulk;
class Lease;

// Every lease starts with this. Each rank that shares the lease adds one when it has left for good.
struct alignas(kCacheLine) LeaseHeader {
  std::atomic<std::uint32_t> departures;
};

class Arena : NonMovable {
 public:
  // Throws Error.
  Arena(Segments& segments, const std::string& directory, Staging staging);

  const Segment& segment() const { return segment_; }
  std::size_t lease_room();

  struct Grant {
    std::unique_ptr<Lease> lease;
    Reason refusal = Reason::none;
  };
  Grant try_lease(std::size_t bytes);

 private:
  friend class Bulk;
  friend class Lease;

  // A lease that its owner has given up, and that neighbours may still be reading.
  struct Retired {
    Extent lease;
    std::vector<Extent> bulk;
    std::uint32_t sharers = 0;
  };

  void reclaim_retired();
  Extent take_bulk(std::size_t bytes);

  const Segment& segment_;
  std::mutex mutex_;
  Pool leases_;
  Pool bulk_;
  std::vector<Retired> retired_;
  std::unordered_set<Bulk*> holders_;
};

class Lease : NonMovable {
 public:
  Lease(Arena& arena, Extent extent) : arena_(arena), remains_{extent, {}, 0} {}
  ~Lease();

  std::size_t offset() const { return remains_.lease.offset; }

  // From now on the space returns only after this many departures.
  void share_among(int sharers) { remains_.sharers = static_cast<std::uint32_t>(sharers); }

 private:
  friend class Bulk;

  Arena& arena_;
  Arena::Retired remains_;
};

// Bulk space. Between uses it is parked: the next use finds it at no cost, unless another took it meanwhile.
class Bulk : NonMovable {
 public:
  // `is_read` says whether the last reader of parked space has finished. Any thread may call it.
  Bulk(Lease& lease, std::function<bool()> is_read);
  ~Bulk();

  // The caller has seen the last reader finish. On success the space is its own until it parks it.
  bool try_hold(std::size_t bytes);
  void park() { busy_.store(false, std::memory_order_release); }

  std::size_t offset() const { return extent_.offset; }

 private:
  friend class Arena;

  void surrender_if_idle();

  Lease& lease_;
  std::function<bool()> is_read_;
  std::atomic<bool> busy_ = false;
  Extent extent_;
};

}  // namespace carpool::runtime
