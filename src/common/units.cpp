#include "common/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>

#include "common/error.h"
#include "common/format.h"

namespace carpool {
namespace {

struct Unit {
  std::string_view name;
  std::string_view letter;
  std::size_t bytes;
};

constexpr std::array kUnits{Unit{"GiB", "g", kGiB}, Unit{"MiB", "m", kMiB}, Unit{"KiB", "k", kKiB},
                            Unit{"B", "", 1}};

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](auto part) { return text.find(part) != std::string_view::npos; });
}

std::string_view without_mpi_prefix(std::string_view name) {
  return starts_with_any(lower_case(name), {"mpi_", "mpix_"}) ? name.substr(name.find('_') + 1) : name;
}

std::uint64_t parse_count(std::string_view text) {
  if (const auto value = whole_number(trimmed(text))) return *value;
  throw Error(formatted("'{}' is not a whole number", text));
}

std::size_t parse_bytes(std::string_view text) {
  const std::string_view size = trimmed(text);
  const std::size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const auto number = whole_number(size.substr(0, digits));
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

std::uint64_t parse_count_within(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::uint64_t count = parse_count(text);
  if (count >= least && count <= most) return count;
  throw Error(formatted("'{}' is not between {} and {}", text, least, most));
}

std::size_t parse_name(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), lower_case(trimmed(text)));
  if (found == names.end()) throw Error(formatted("'{}' is not one of {}", text, fmt::join(names, ", ")));
  return static_cast<std::size_t>(found - names.begin());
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
