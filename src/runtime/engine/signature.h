// In a hierarchical collective each rank sends a signature along with its first bytes: a digest of the sizes
// that it was given, or a refusal. So ranks whose counts differ find out before any of them writes a byte.
#pragma once

#include <cstdint>

namespace carpool::runtime {

using Signature = std::uint32_t;

constexpr Signature kDeclined = UINT32_MAX;
constexpr Signature kReadersLag = UINT32_MAX - 1;

constexpr bool is_refusal(Signature signature) { return signature >= kReadersLag; }
constexpr Signature merged(Signature one, Signature other) { return one == other ? one : kDeclined; }

}  // namespace carpool::runtime
