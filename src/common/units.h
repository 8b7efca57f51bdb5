#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace carpool {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kGiB = 1024 * kMiB;
constexpr std::size_t kCacheLine = 64;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}
constexpr std::size_t round_down(std::size_t value, std::size_t unit) { return value / unit * unit; }

// These throw Error for anything but a size such as 512, 4K, 4k or 8 MiB.
std::size_t parse_bytes(std::string_view text);
std::size_t parse_bytes_within(std::string_view text, std::size_t least, std::size_t most);

std::string format_bytes(std::uint64_t bytes);
std::string format_seconds(double seconds);

}  // namespace carpool
