#include "common/text.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "common/error.h"
#include "common/format.h"

namespace carpool {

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
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != std::string_view::npos; });
}

std::string_view without_mpi_prefix(std::string_view name) {
  return starts_with_any(lower_case(name), {"mpi_", "mpix_"}) ? name.substr(name.find('_') + 1) : name;
}

std::optional<std::uint64_t> try_parse_count(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::uint64_t parse_count(std::string_view text) {
  if (const auto value = try_parse_count(trimmed(text))) return *value;
  throw Error(formatted("'{}' is not a whole number", text));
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

}  // namespace carpool
