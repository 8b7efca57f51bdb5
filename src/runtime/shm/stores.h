// Two ways to fill memory that another core will read. Ordinary stores must first take each cache line back
// from its last reader, which is quick only if both cores share a cache. Streaming stores go around the
// caches. On an EPYC, 32 KiB each way took 5 us against 7 us within a chiplet, and 14 us against 6 us across.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "common/units.h"

namespace carpool::runtime {

enum class Stores : std::uint8_t { ordinary, streaming };

void copy_many_bytes(std::byte* to, const std::byte* from, std::size_t bytes);

// memcpy, inlined for the tiny blocks of which an all-to-all has hundreds.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  const auto copy_both_ends = [&]<std::size_t End>() {
    std::memcpy(to, from, End);
    std::memcpy(to + bytes - End, from + bytes - End, End);
  };
  if (bytes > 64 || bytes < 4) {
    copy_many_bytes(to, from, bytes);
  } else if (bytes <= 8) {
    copy_both_ends.operator()<4>();
  } else if (bytes <= 16) {
    copy_both_ends.operator()<8>();
  } else if (bytes <= 32) {
    copy_both_ends.operator()<16>();
  } else {
    copy_both_ends.operator()<32>();
  }
}

// `to` starts on a cache line. The bytes are visible to a rank that sees a later release store.
void stream_to(std::byte* to, std::span<const std::byte> from);

// Asks for a line early, so that many misses overlap.
inline void prefetch_to_read(const void* line) { __builtin_prefetch(line); }
inline void prefetch_to_write(const void* line) {
#if defined(__x86_64__)
  asm("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

inline void prefetch_to_read(std::span<const std::byte> lines) {
  for (std::size_t offset = 0; offset < lines.size(); offset += kCacheLine) prefetch_to_read(&lines[offset]);
}
inline void prefetch_to_write(std::span<const std::byte> lines) {
  for (std::size_t offset = 0; offset < lines.size(); offset += kCacheLine) prefetch_to_write(&lines[offset]);
}

// Selects the faster kind of store by timing both periodically. Readers need not know, so each rank decides
// alone.
class StoreSelector {
 public:
  // Below this, the latency of memory costs more than streaming can save.
  static constexpr std::size_t kSmallestStreamedBlock = 2048;

  Stores start();
  void finish(std::size_t bytes);

 private:
  static constexpr unsigned kFillsPerTrial = 6;
  static constexpr unsigned kFillsPerCycle = 256;

  bool is_exploring() const { return fills_ < 2 * kFillsPerTrial; }

  unsigned fills_ = 0;
  Stores winner_ = Stores::ordinary;
  std::chrono::steady_clock::time_point started_;
  std::array<std::array<double, kFillsPerTrial>, 2> seconds_a_byte_{};
};

}  // namespace carpool::runtime
