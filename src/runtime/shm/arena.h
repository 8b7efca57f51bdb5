// A rank's allocator for its own segment. A team keeps a small region for life, and asks for scratch space
// call by call. Nothing here ever waits for space.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_set>
#include <vector>

#include "common/non_movable.h"
#include "common/plan/staging.h"
#include "common/reason.h"
#include "common/sys/segment.h"

namespace carpool::runtime {

struct Extent {
  std::size_t offset = 0;
  std::size_t bytes = 0;

  std::size_t end() const { return offset + bytes; }
};

// A first-fit allocator for a range of a segment, which backs the range with memory only as far as it is
// used.
class Pool {
 public:
  Pool(const Segment& segment, Extent range) : segment_(segment), range_(range) { deallocate(range); }

  // The size is rounded up to whole cache lines.
  std::optional<Extent> allocate(std::size_t bytes);
  void deallocate(Extent extent);

  std::size_t free_bytes() const { return free_bytes_; }

  // Whether the last allocation failed because the file system was full, and not the pool.
  bool was_refused_memory() const { return was_refused_memory_; }

 private:
  bool commit_up_to(std::size_t end);

  const Segment& segment_;
  Extent range_;
  std::map<std::size_t, std::size_t> free_bytes_at_;
  std::size_t free_bytes_ = 0;
  std::size_t committed_end_ = range_.offset;
  bool was_refused_memory_ = false;
};

class Scratch;
class Region;

// Every region starts with this. Each rank that shares the region adds one when it has finished with it.
struct alignas(kCacheLine) RegionHeader {
  std::atomic<std::uint32_t> detached;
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

  // A region that its owner has freed, and that neighbours may still be reading.
  struct Freed {
    Extent region;
    std::vector<Extent> scratch;
    std::uint32_t sharers = 0;
  };

  void reclaim();
  Extent allocate_scratch(std::size_t bytes);

  const Segment& segment_;
  std::mutex mutex_;
  Pool regions_;
  Pool scratch_;
  std::vector<Freed> freed_;
  std::unordered_set<Scratch*> scratch_users_;
};

class Region : NonMovable {
 public:
  Region(Arena& arena, Extent extent) : arena_(arena), extents_{extent, {}, 0} {}
  ~Region();

  std::size_t offset() const { return extents_.region.offset; }

  // From now on the space is reclaimed only after this many ranks have detached.
  void share_among(int sharers) { extents_.sharers = static_cast<std::uint32_t>(sharers); }

 private:
  friend class Scratch;

  Arena& arena_;
  Arena::Freed extents_;
};

// Scratch space is cached after its release: the next use gets it back without a lock, unless it was evicted.
class Scratch : NonMovable {
 public:
  // `is_read` says whether the last reader of released space has finished. Any thread may call it.
  Scratch(Region& region, std::function<bool()> is_read);
  ~Scratch();

  // The caller must have seen the last reader finish.
  bool try_acquire(std::size_t bytes);
  void release() { busy_.store(false, std::memory_order_release); }

  std::size_t offset() const { return extent_.offset; }

 private:
  friend class Arena;

  void evict_if_idle();

  Region& region_;
  std::function<bool()> is_read_;
  std::atomic<bool> busy_ = false;
  Extent extent_;
};

}  // namespace carpool::runtime
