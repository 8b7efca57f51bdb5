#include "runtime/engine/reduce/screen.h"

#include <bit>
#include <cfenv>
#include <cstring>
#include <limits>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace carpool::runtime {
namespace {

// In integers, which raise no exception, and by borrows into the sign bit, which vectorize.
template <typename Real, typename Bits, std::size_t Stride>
bool has_sensitive_value(std::span<const std::byte> values, bool is_for_extremes) {
  constexpr Bits kSign = ~(~Bits{0} >> 1U);
  constexpr auto kInfinity = std::bit_cast<Bits>(std::numeric_limits<Real>::infinity());
  const Bits least_normal = is_for_extremes ? std::bit_cast<Bits>(std::numeric_limits<Real>::min()) : 0;
  Bits found = 0;
  for (std::size_t index = 0; index < values.size() / Stride; ++index) {
    Bits bits = 0;
    std::memcpy(&bits, &values[index * Stride], sizeof bits);
    const Bits magnitude = bits & ~kSign;
    found |= (kInfinity - magnitude) | ((magnitude - least_normal) & (bits | -bits));
  }
  return (found & kSign) != 0;
}

}  // namespace

bool Screen::finds_any(std::span<const std::byte> values) const {
  if (width == sizeof(float)) {
    return stride == width ? has_sensitive_value<float, std::uint32_t, 4>(values, is_for_extremes)
                           : has_sensitive_value<float, std::uint32_t, 8>(values, is_for_extremes);
  }
  return stride == width ? has_sensitive_value<double, std::uint64_t, 8>(values, is_for_extremes)
                         : has_sensitive_value<double, std::uint64_t, 12>(values, is_for_extremes);
}

std::uint32_t floating_point_modes() {
#if defined(__x86_64__)
  const std::uint32_t control = _mm_getcsr();
  return (control >> 13U & 7U) | (control >> 3U & 8U);
#elif defined(__aarch64__)
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return static_cast<std::uint32_t>(control >> 22U & 15U);
#else
  return static_cast<std::uint32_t>(std::fegetround()) % 31;
#endif
}

}  // namespace carpool::runtime
