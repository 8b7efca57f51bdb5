
#include <algorithm>
#include <array>
#include <cmath>

#include "common/text.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

std::optional<double> seconds_in_unit(const std::string& lower) {
  constexpr auto kPrefixes = std::to_array<std::pair<std::string_view, double>>(
      {{"m milli", 1e-3}, {"u \u00b5 \u03bc \u039c micro", 1e-6}, {"n nano", 1e-9}});
  for (const std::string_view second : {"s", "sec", "secs", "second", "seconds"}) {
    if (lower == second) return 1;
    for (const auto& [spellings, factor] : kPrefixes) {
      if (lower.ends_with(second) && is_one_of(lower.substr(0, lower.size() - second.size()), spellings))
        return factor;
    }
  }
  return lower == "minutes" || lower == "mins" ? std::optional(60.0) : std::nullopt;
}

std::optional<MeasureUnit> unit_of_data(std::string_view name) {
  const std::string lower = lower_case(name);
  std::string_view rest = lower;
  const std::size_t power = rest.empty() ? 0 : std::string_view("kmgt").find(rest.front()) + 1;
  rest.remove_prefix(power > 0 ? 1 : 0);
  const bool is_binary = power > 0 && rest.starts_with('i');
  rest.remove_prefix(is_binary ? 1 : 0);
  // Gb/s and Gbps are bits. In "gb/s" and "GBPS" the case has been lost, and the usual meaning holds.
  const bool is_bits =
      rest.starts_with("bit") || name.ends_with("bps") || (name != lower && has(name, "b/s"));
  for (const std::string_view word : {"bytes", "byte", "bits", "bit", "b"}) {
    if (!rest.starts_with(word)) continue;
    rest.remove_prefix(word.size());
    if (rest.empty()) return MeasureUnit{Dimension::bytes, std::pow(1024, power), power > 0 && !is_binary};
    if (rest != "/s" && rest != "/sec" && rest != "ps" && (rest != "s" || power == 0)) return std::nullopt;
    return MeasureUnit{Dimension::bandwidth, std::pow(is_binary ? 1024 : 1000, power) / (is_bits ? 8 : 1)};
  }
  if (rest.empty() && power > 0) return MeasureUnit{Dimension::bytes, std::pow(1024, power)};
  return std::nullopt;
}

bool has_groups_of_three(std::string_view whole, char separator) {
  const Cells groups = split(whole, separator);
  return groups.size() == 1 || (!groups[0].empty() && groups[0].size() <= 3 && groups[0][0] != '0' &&
                                std::all_of(groups.begin() + 1, groups.end(),
                                            [](std::string_view group) { return group.size() == 3; }));
}

}  // namespace

std::optional<MeasureUnit> unit_named(std::string_view name) {
  if (const std::optional<double> seconds = seconds_in_unit(lower_case(name)))
    return MeasureUnit{Dimension::time, *seconds};
  return unit_of_data(name);
}

std::optional<MeasureUnit> unit_mentioned_in(std::string_view text) {
  std::string spaced(text);
  for (const char mark : std::string_view("()[]_,:;|*`\"-")) std::ranges::replace(spaced, mark, ' ');
  for (const std::string_view per : {" per s", " PER S", " Per S", " s ", " S "}) {
    const std::size_t at = (spaced + " ").find(per);
    const Cells before = words_in(std::string_view(spaced).substr(0, at));
    if (at == std::string::npos || before.empty()) continue;
    if (const std::optional<MeasureUnit> rate = unit_named(std::string(before.back()) + "/s")) return rate;
  }
  std::optional<MeasureUnit> found;
  for (const std::string_view word : words_in(spaced)) {
    const std::optional<MeasureUnit> unit = unit_named(word.substr(word.starts_with('#') ? 1 : 0));
    if (unit && (!found || found->dimension == Dimension::bytes || unit->dimension != Dimension::bytes))
      found = unit;
  }
  return found;
}

std::optional<Quantity> Quantity::in(std::string_view cell) {
  if (!starts_with_digit(cell) && !(cell.starts_with('.') && starts_with_digit(cell.substr(1))))
    return std::nullopt;
  Quantity quantity;
  std::size_t at = 0;
  for (; at < cell.size(); ++at) {
    const char letter = cell[at];
    const std::string_view next = cell.substr(at + 1);
    const bool is_exponent = (letter == 'e' || letter == 'E') &&
                             starts_with_digit(next.substr(starts_with_any(next, {"+", "-"}) ? 1 : 0));
    const bool is_sign = (letter == '+' || letter == '-') && has("eE", cell.substr(at - 1, 1));
    const bool parts_thousands =
        (letter == ' ' || letter == '\'') && std::min(next.find_first_not_of("0123456789"), next.size()) == 3;
    if (is_digit(letter) || letter == '.' || letter == ',' || is_exponent || is_sign) {
      quantity.digits += letter;
    } else if (!parts_thousands) {
      break;
    }
  }
  const std::string_view rest = trimmed(cell.substr(at));
  if (!rest.empty()) quantity.unit = unit_named(rest);
  return rest.empty() || quantity.unit ? std::optional(quantity) : std::nullopt;
}

std::optional<char> Quantity::decimal_mark() const {
  const std::size_t last = digits.find_last_of(".,");
  if (last == std::string::npos) return std::nullopt;
  const char mark = digits[last];
  const char other = mark == '.' ? ',' : '.';
  if (digits.find(other) != std::string::npos) return mark;
  if (digits.find(mark) != last)
    return has_groups_of_three(digits, mark) ? std::optional(other) : std::nullopt;
  return has_groups_of_three(digits, mark) ? std::nullopt : std::optional(mark);
}

std::optional<double> Quantity::number(char mark) const {
  const char separator = mark == '.' ? ',' : '.';
  const std::size_t point = std::min(digits.find(mark), digits.size());
  std::string plain = digits.substr(0, point);
  if (!has_groups_of_three(plain, separator)) return std::nullopt;
  std::erase(plain, separator);
  return figure_in(point < digits.size() ? plain + "." + digits.substr(point + 1) : plain);
}

}  // namespace carpool::tool
