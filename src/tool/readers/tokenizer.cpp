#include "tool/readers/tokenizer.h"

#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

#include "common/quoting.h"
#include "common/text.h"
#include "common/units.h"
#include "tool/readers/results.h"

namespace carpool::tool {
namespace {

// The rest of a longer line is ignored. No row comes near it.
constexpr std::size_t kLongestLine = kMiB;

constexpr auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '\\'; };

// The number of letters at its start that pass the test.
template <typename Test>
std::size_t length_while(std::string_view text, const Test& test) {
  return std::ranges::find_if_not(text, test) - text.begin();
}

// Moves what it keeps of the start of `text` to `clean`, and gives the number of bytes that it has used.
std::size_t clean_start(std::string_view text, std::string& clean) {
  if (text.starts_with("\x1b[")) {
    const std::size_t end = text.find_first_not_of("0123456789;?", 2);
    return end == std::string_view::npos ? text.size() : end + 1;
  }
  for (const std::string_view space : {"\u00a0", "\u202f", "\u2009"}) {
    if (!text.starts_with(space)) continue;
    clean += ' ';
    return space.size();
  }
  if (text.starts_with("\ufeff") || text.starts_with("\u200b")) return 3;
  const bool is_escape = text.size() > 1 && text[0] == '\\' &&
                         std::string_view("#_*[]-|<>.").find(text[1]) != std::string_view::npos;
  if (!is_escape && text[0] != '\0') clean += text[0];
  return 1;
}

// "nid001: " or "x1000c0s0b0n0 3: ". A word with no digit is more likely a tool's own key.
std::size_t length_of_host(std::string_view text) {
  const auto is_of_a_host = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || is_digit(letter) || letter == '-' || letter == '.';
  };
  std::size_t length = length_while(text, is_of_a_host);
  if (std::ranges::none_of(text.substr(0, length), is_digit)) return 0;
  if (text.substr(length).starts_with(' ')) length += 1 + length_while(text.substr(length + 1), is_digit);
  return text.substr(length) == ":" || text.substr(length).starts_with(": ") ? length + 1 : 0;
}

// The length of what one launcher, log or quotation has put before the line.
std::size_t prefix_length(std::string_view text) {
  if (text.starts_with("> ")) return 2;
  constexpr std::size_t kLongestPrefix = 100;
  if (const std::size_t tag = text.substr(0, kLongestPrefix).find("<std");
      tag != std::string_view::npos && starts_with_any(text.substr(tag), {"<stdout>:", "<stderr>:"}))
    return tag + 9;
  if (text.starts_with('[')) {
    const std::size_t end = text.find(']');
    if (end == std::string_view::npos) return 0;
    return text.find_first_not_of("0123456789:-. TZ", 1) == end && end > 1 ? end + 1 : 0;
  }
  if (!starts_with_digit(text)) return length_of_host(text);
  const std::size_t digits = length_while(text, is_digit);
  const std::string_view rest = text.substr(digits);
  if (rest.starts_with(':') && (rest.size() == 1 || has(" \t#", rest.substr(1, 1)))) return digits + 1;
  const bool is_timestamp = digits == 4 && rest.size() > 16 && rest[0] == '-' && rest[6] == 'T';
  const std::size_t zone = is_timestamp ? text.substr(0, 32).find("Z ") : std::string_view::npos;
  return zone != std::string_view::npos ? zone + 2 : 0;
}

std::string_view without_spaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string_view cleaned(std::string_view text, std::string& space) {
  if (!std::ranges::all_of(text, is_plain)) {
    space.clear();
    while (!text.empty()) {
      const std::size_t plain = length_while(text, is_plain);
      space += text.substr(0, plain);
      text.remove_prefix(plain);
      if (!text.empty()) text.remove_prefix(clean_start(text, space));
    }
    text = space;
  }
  std::size_t prefix = 0;
  do {
    text = without_spaces(text.substr(prefix));
    prefix = prefix_length(text);
  } while (prefix > 0);
  return text;
}

}  // namespace

void refuse_text_of(std::uintmax_t bytes) {
  if (bytes > kGiB) throw Error("it is over the limit of 1 GiB; cut the benchmark's output out of it");
}

void for_each_line(std::istream& text, const std::function<void(const TextLine&)>& visit) {
  std::vector<char> chunk(64 * kKiB);
  std::string line;
  std::string space;
  std::size_t number = 0;
  std::size_t bytes = 0;
  bool follows_return = false;
  while (text.read(chunk.data(), std::ssize(chunk)) || text.gcount() > 0) {
    std::string_view rest(chunk.data(), static_cast<std::size_t>(text.gcount()));
    if (bytes == 0 && starts_with_any(rest, {"\xff\xfe", "\xfe\xff"}))
      throw Error("it is UTF-16; save it as UTF-8");
    if (bytes == 0 && starts_with_any(rest, {"\x1f\x8b", "PK\x03\x04"}))
      throw Error("it is compressed, or a spreadsheet; unpack it, or save it as CSV");
    bytes += rest.size();
    refuse_text_of(bytes);
    while (!rest.empty()) {
      if (std::exchange(follows_return, false) && rest.starts_with('\n')) rest.remove_prefix(1);
      const std::size_t length =
          length_while(rest, [](char letter) { return letter != '\n' && letter != '\r'; });
      line += rest.substr(0, std::min(length, kLongestLine - line.size()));
      if (length == rest.size()) break;
      follows_return = rest[length] == '\r';
      rest.remove_prefix(length + 1);
      visit({cleaned(line, space), ++number});
      line.clear();
    }
  }
  if (text.bad()) throw Error(describe_errno());
  if (!line.empty()) visit({cleaned(line, space), ++number, true});
}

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
  std::ranges::replace_if(
      spaced, [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0; }, ' ');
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

char separator_of(std::string_view header) {
  std::string bare;
  if (has(header, "\"")) {
    for (bool is_quoted = false; const char letter : header) {
      is_quoted ^= letter == '"';
      if (!is_quoted) bare += letter;
    }
    header = bare;
  }
  for (const char separator : {'|', '\t', ';', ','}) {
    if (header.find(separator) != std::string_view::npos) return separator;
  }
  return ' ';
}

CellTexts cells_between(char separator, std::string_view text) {
  if (separator == '|' && text.starts_with('|')) text.remove_prefix(1);
  CellTexts cells(1);
  bool is_quoted = false;
  for (const char letter : text) {
    is_quoted ^= letter == '"';
    if (letter == separator && !is_quoted) {
      cells.emplace_back();
    } else if (letter != '"' && letter != '*' && letter != '`') {
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = trimmed(cell);
  return cells;
}

bool is_one_of(std::string_view word, std::string_view list) { return contains(words_in(list), word); }

bool has_any_of(const std::vector<std::string>& terms, std::string_view list) {
  const Cells words = words_in(list);
  return std::find_first_of(terms.begin(), terms.end(), words.begin(), words.end()) != terms.end();
}

std::string_view cell_under(std::string_view name, const CellTexts& header, const Cells& cells) {
  const std::size_t column = position_of(header, name);
  return column < std::min(header.size(), cells.size()) ? cells[column] : "";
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
