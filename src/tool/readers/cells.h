// Words and numbers in a line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace carpool::tool {

using Cells = std::vector<std::string_view>;

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text.front()); }
constexpr bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Between blanks.
Cells words_in(std::string_view text);
// Runs of letters and digits, in lower case.
std::vector<std::string> terms_in(std::string_view text);
// The names in a header such as "Size Avg Latency(us) Bandwidth (MB/s)", whatever the spaces between them.
std::vector<std::string> column_names_in(std::string_view header);
// Without the '#' and the blanks at its start.
std::string_view uncommented(std::string_view text);

// All of the text, as C prints it. Nothing that is negative, or too large to be a measurement.
std::optional<double> figure_in(std::string_view text);
std::optional<std::uint64_t> whole_number_in(std::string_view text);
// Of ranks or nodes: the digits that follow `key`, past blanks, '=' and ':'. Zero if there are none.
std::uint64_t count_after(std::string_view text, std::string_view key);

// Short enough for a message.
std::string quoted_briefly(std::string_view text);
// Likewise for a whole line of the input, which may hold a secret.
std::string quoted_line(std::string_view line);

}  // namespace carpool::tool
