#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace carpool {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);
bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts);

// "Alltoall" for "MPI_Alltoall", in any case.
std::string_view without_mpi_prefix(std::string_view name);

// Digits only, without blanks.
std::optional<std::uint64_t> try_parse_count(std::string_view text);
// These throw Error for anything but a whole number.
std::uint64_t parse_count(std::string_view text);
std::uint64_t parse_count_within(std::string_view text, std::uint64_t least, std::uint64_t most);

// The index of a name, in any case. Throws Error with the choices.
std::size_t parse_name(std::string_view text, std::span<const std::string_view> names);

template <typename Choice>
Choice parse_choice(std::string_view text, std::span<const std::string_view> names) {
  return static_cast<Choice>(parse_name(text, names));
}

}  // namespace carpool
