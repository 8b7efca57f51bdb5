#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace carpool {

// Profiles store these numbers.
enum class MemoryKind : std::uint8_t { host, device, managed };

constexpr std::string_view name_of(MemoryKind kind) {
  return std::array{"host", "device", "managed"}.at(static_cast<std::size_t>(kind));
}

}  // namespace carpool
