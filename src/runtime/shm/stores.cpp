#include "runtime/shm/stores.h"

#include <algorithm>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace carpool::runtime {
namespace {

// On an AMD Zen 3, `rep movsb` took four times as long unless both ends were aligned alike, which a user's
// buffer and the arena seldom are. On a Xeon it is a tenth faster than the alternative.
#if defined(__x86_64__)
const bool has_slow_rep_movsb = (__builtin_cpu_init(), __builtin_cpu_is("amd") != 0);
#else
constexpr bool has_slow_rep_movsb = false;
#endif

}  // namespace

// On AMD, copies in pieces that are too small for glibc to use `rep movsb`.
void copy_many_bytes(std::byte* to, const std::byte* from, std::size_t bytes) {
  constexpr std::size_t kPiece = 2 * kKiB;
  constexpr std::size_t kLeftToGlibc = kMiB;
  for (; has_slow_rep_movsb && bytes > kPiece && bytes < kLeftToGlibc;
       bytes -= kPiece, to += kPiece, from += kPiece) {
    std::size_t piece = kPiece;
    asm("" : "+r"(piece));  // Or the compiler, knowing the size, would put `rep movs` here itself.
    std::memcpy(to, from, piece);
  }
  std::memcpy(to, from, bytes);
}

void stream_to(std::byte* to, std::span<const std::byte> from) {
  std::size_t streamed = 0;
#if defined(__x86_64__)
  for (const std::size_t end = round_down(from.size(), kCacheLine); streamed < end;
       streamed += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + streamed),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[streamed])));
  }
  _mm_sfence();
#endif
  std::memcpy(to + streamed, from.data() + streamed, from.size() - streamed);
}

Stores StoreSelector::start() {
  if (!is_exploring()) return winner_;
  started_ = std::chrono::steady_clock::now();
  return static_cast<Stores>(fills_ / kFillsPerTrial);
}

void StoreSelector::finish(std::size_t bytes) {
  if (is_exploring()) {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started_;
    seconds_a_byte_[fills_ / kFillsPerTrial][fills_ % kFillsPerTrial] =
        taken.count() / static_cast<double>(bytes);
  }
  fills_ = (fills_ + 1) % kFillsPerCycle;
  if (fills_ != 2 * kFillsPerTrial) return;

  // The median ignores a preemption, and the fills that found the caches as the other kind of store left
  // them.
  constexpr std::size_t kMedian = kFillsPerTrial / 2;
  for (auto& trial : seconds_a_byte_) std::ranges::sort(trial);
  // The reader of streamed bytes fetches them from memory, which the sender's clock does not see.
  constexpr double kMargin = 1.25;
  winner_ = seconds_a_byte_[1][kMedian] * kMargin < seconds_a_byte_[0][kMedian] ? Stores::streaming
                                                                                : Stores::ordinary;
}

}  // namespace carpool::runtime
