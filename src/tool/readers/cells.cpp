#include "tool/readers/cells.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "common/format.h"
#include "common/quoting.h"
#include "common/text.h"
#include "tool/readers/result_table.h"

namespace carpool::tool {

Cells words_in(std::string_view text) {
  Cells words;
  const auto is_blank = [](char letter) { return letter == ' ' || letter == '\t'; };
  for (const auto* start = text.begin();
       (start = std::find_if_not(start, text.end(), is_blank)) != text.end();) {
    const auto* end = std::find_if(start, text.end(), is_blank);
    words.emplace_back(start, end);
    start = end;
  }
  return words;
}

std::vector<std::string> terms_in(std::string_view text) {
  std::string spaced = lower_case(text);
  std::replace_if(
      spaced.begin(), spaced.end(),
      [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0; }, ' ');
  const Cells words = words_in(spaced);
  return {words.begin(), words.end()};
}

std::vector<std::string> column_names_in(std::string_view header) {
  std::vector<std::string> names;
  bool is_open = false;
  for (const std::string_view word : words_in(header)) {
    if (!names.empty() && (is_open || starts_with_any(word, {"(", "["}))) {
      names.back().append(" ").append(word);
    } else {
      names.emplace_back(word);
    }
    is_open =
        !word.ends_with(')') && !word.ends_with(']') &&
        (starts_with_any(lower_case(word), {"avg", "min", "max", "pure", "coll.", "tail", "p50", "p9"}) ||
         word == "Message");
  }
  return names;
}

std::string_view uncommented(std::string_view text) {
  while (!text.empty() && (text[0] == '#' || text[0] == ' ' || text[0] == '\t')) text.remove_prefix(1);
  return text;
}

std::optional<double> figure_in(std::string_view text) {
  constexpr double kLargest = 1e18;
  constexpr double kSmallest = 1e-18;
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool is_sane = value == 0 || (value >= kSmallest && value <= kLargest);
  return error == std::errc{} && end == text.end() && is_sane ? std::optional(value + 0.0) : std::nullopt;
}

std::optional<std::uint64_t> whole_number_in(std::string_view text) {
  const std::optional<double> value = figure_in(text);
  if (!value || *value != std::floor(*value)) return std::nullopt;
  return static_cast<std::uint64_t>(*value);
}

std::uint64_t count_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(std::min(text.find_first_not_of(" \t=:", at + key.size()), text.size()));
  std::uint64_t count = 0;
  std::from_chars(text.begin(), text.end(), count);
  return count <= JobSize::kMost ? count : 0;
}

std::string quoted_briefly(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  std::string brief = formatted("{}", fmt::join(words_in(text.substr(0, 4 * kLongest)), " "));
  if (brief.size() > kLongest) {
    std::size_t end = kLongest;
    while (end > 0 && (static_cast<unsigned char>(brief[end]) & 0xc0U) == 0x80) --end;  // Inside a character.
    brief = brief.substr(0, end) + "...";
  }
  return "'" + brief + "'";
}

std::string quoted_line(std::string_view line) { return quoted_briefly(without_unknown_values(line)); }

}  // namespace carpool::tool
