#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "common/sys/segment.h"

namespace carpool::runtime {

struct Extent {
  std::size_t offset = 0;
  std::size_t bytes = 0;

  std::size_t end() const { return offset + bytes; }
};

// Hands out a range of a segment, lowest first, and backs it with memory only as far as it is used.
class Pool {
 public:
  Pool(const Segment& segment, Extent range);

  // The size is rounded up to whole cache lines.
  std::optional<Extent> take(std::size_t bytes);
  void give_back(Extent extent);

  std::size_t free_bytes() const { return free_bytes_; }

  // Whether the last take failed for the file system's sake, and not for the pool's own size.
  bool was_refused_memory() const { return was_refused_memory_; }

 private:
  bool back_up_to(std::size_t end);

  const Segment& segment_;
  Extent range_;
  std::map<std::size_t, std::size_t> free_bytes_at_;
  std::size_t free_bytes_;
  std::size_t backed_end_;
  bool was_refused_memory_ = false;
};

}  // namespace carpool::runtime
