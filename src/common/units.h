#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace carpool {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kGiB = 1024 * kMiB;
constexpr std::size_t kCacheLine = 64;

constexpr std::size_t round_up(std::size_t value, std::size_t unit) {
  return (value + unit - 1) / unit * unit;
}
constexpr std::size_t round_down(std::size_t value, std::size_t unit) { return value / unit * unit; }

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

// "Alltoall" for "MPI_Alltoall", in any case.
std::string_view without_mpi_prefix(std::string_view name);

// These throw Error for anything but a whole number, and a size such as 512, 4K, 4k or 8 MiB.
std::uint64_t parse_count(std::string_view text);
std::size_t parse_bytes(std::string_view text);
std::uint64_t parse_count_within(std::string_view text, std::uint64_t least, std::uint64_t most);
std::size_t parse_bytes_within(std::string_view text, std::size_t least, std::size_t most);

// The index of a name, in any case. Throws Error with the choices.
std::size_t parse_name(std::string_view text, std::span<const std::string_view> names);

template <typename Choice>
Choice parse_choice(std::string_view text, std::span<const std::string_view> names) {
  return static_cast<Choice>(parse_name(text, names));
}

std::string format_bytes(std::uint64_t bytes);
std::string format_seconds(double seconds);

}  // namespace carpool
