#include "common/units.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/format.h"
#include "common/text.h"

namespace carpool {
namespace {

struct Unit {
  std::string_view name;
  std::string_view letter;
  std::size_t bytes;
};

constexpr std::array kUnits{Unit{"GiB", "g", kGiB}, Unit{"MiB", "m", kMiB}, Unit{"KiB", "k", kKiB},
                            Unit{"B", "", 1}};

}  // namespace

std::size_t parse_bytes(std::string_view text) {
  const std::string_view size = trimmed(text);
  const std::size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const auto number = try_parse_count(size.substr(0, digits));
  const std::string suffix = lower_case(trimmed(size.substr(digits)));
  for (const Unit& unit : kUnits) {
    const bool named = suffix == unit.letter || suffix == lower_case(unit.name);
    std::size_t bytes = 0;
    if (number && named && !__builtin_mul_overflow(*number, unit.bytes, &bytes)) return bytes;
  }
  throw Error(formatted("'{}' is not a size such as 512, 4K or 8M", text));
}

std::size_t parse_bytes_within(std::string_view text, std::size_t least, std::size_t most) {
  const std::size_t bytes = parse_bytes(text);
  if (bytes >= least && bytes <= most) return bytes;
  throw Error(formatted("'{}' is not between {} and {}", text, format_bytes(least), format_bytes(most)));
}

std::string format_bytes(std::uint64_t bytes) {
  for (const Unit& unit : kUnits) {
    if (bytes < unit.bytes) continue;
    if (bytes % unit.bytes == 0) return formatted("{} {}", bytes / unit.bytes, unit.name);
    return formatted("{:.1f} {}", static_cast<double>(bytes) / static_cast<double>(unit.bytes), unit.name);
  }
  return "0 B";
}

std::string format_seconds(double seconds) {
  if (seconds >= 1) return formatted("{:.2f} s", seconds);
  if (seconds >= 1e-3) return formatted("{:.2f} ms", seconds * 1e3);
  return formatted("{:.2f} us", seconds * 1e6);
}

}  // namespace carpool
