// Finds the floating-point values for which the result of a commutative operation depends on which operand
// comes first. A rank that has one hands the call back to the MPI.
#pragma once

#include <cstdint>
#include <span>

namespace carpool::runtime {

struct Screen {
  std::uint8_t width = 0;  // Of a float or a double. Zero: there is nothing to look for.
  std::uint8_t stride = 0;
  // A sum is sensitive only to NaNs, for their payloads. An extreme also is to values that compare equal to
  // zero, as a subnormal one may.
  bool is_for_extremes = false;

  // Holds whole values of every stride.
  static constexpr std::size_t kChunk = 12 * 1024;

  bool finds_any(std::span<const std::byte> values) const;
};

// This thread's rounding and flushing modes, in five bits.
std::uint32_t floating_point_modes();

}  // namespace carpool::runtime
