// The owner's view of its segment. A communicator regions a little of it for life, and tries for scratch
// space call by call. Nothing here ever waits for space.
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
#include "common/plan/staging.h"
#include "common/reason.h"
#include "common/sys/segment.h"
#include "runtime/shm/pool.h"

namespace carpool::runtime {

class Scratch;
class Region;

// Every region starts with this. Each rank that shares the region adds one when it has left for good.
struct alignas(kCacheLine) RegionHeader {
  std::atomic<std::uint32_t> departures;
};

class Arena : NonMovable {
 public:
  // Throws Error.
  Arena(Segments& segments, const std::string& directory, Staging staging);

  const Segment& segment() const { return segment_; }
  std::size_t region_room();

  struct Grant {
    std::unique_ptr<Region> region;
    Reason refusal = Reason::none;
  };
  Grant try_region(std::size_t bytes);

 private:
  friend class Scratch;
  friend class Region;

  // A region that its owner has given up, and that neighbours may still be reading.
  struct Retired {
    Extent region;
    std::vector<Extent> scratch;
    std::uint32_t sharers = 0;
  };

  void reclaim_retired();
  Extent take_scratch(std::size_t bytes);

  const Segment& segment_;
  std::mutex mutex_;
  Pool regions_;
  Pool scratch_;
  std::vector<Retired> retired_;
  std::unordered_set<Scratch*> holders_;
};

class Region : NonMovable {
 public:
  Region(Arena& arena, Extent extent) : arena_(arena), remains_{extent, {}, 0} {}
  ~Region();

  std::size_t offset() const { return remains_.region.offset; }

  // From now on the space returns only after this many departures.
  void share_among(int sharers) { remains_.sharers = static_cast<std::uint32_t>(sharers); }

 private:
  friend class Scratch;

  Arena& arena_;
  Arena::Retired remains_;
};

// Scratch space. Between uses it is parked: the next use finds it at no cost, unless another took it
// meanwhile.
class Scratch : NonMovable {
 public:
  // `is_read` says whether the last reader of parked space has finished. Any thread may call it.
  Scratch(Region& region, std::function<bool()> is_read);
  ~Scratch();

  // The caller has seen the last reader finish. On success the space is its own until it parks it.
  bool try_hold(std::size_t bytes);
  void park() { busy_.store(false, std::memory_order_release); }

  std::size_t offset() const { return extent_.offset; }

 private:
  friend class Arena;

  void surrender_if_idle();

  Region& region_;
  std::function<bool()> is_read_;
  std::atomic<bool> busy_ = false;
  Extent extent_;
};

}  // namespace carpool::runtime
