// Numbers and units as people and spreadsheets write them: "4K", "1,234.5", "12,5 ms".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace carpool::tool {

enum class Dimension : std::uint8_t { bytes, time, bandwidth };

struct MeasureUnit {
  Dimension dimension;
  double factor;             // To bytes, seconds, or bytes a second.
  bool is_doubtful = false;  // KB and MB in a size, which are taken as 2^10 and 2^20.
};

std::optional<MeasureUnit> unit_named(std::string_view name);
// In a title or a column's name. A time or a bandwidth comes before a size.
std::optional<MeasureUnit> unit_mentioned_in(std::string_view text);

struct Quantity {
  std::string digits;  // With its points and commas, and without spaces.
  std::optional<MeasureUnit> unit;

  static std::optional<Quantity> in(std::string_view cell);

  // '.' or ',', if this number alone shows which is the decimal mark. "1,234" does not.
  std::optional<char> decimal_mark() const;
  // Without the unit.
  std::optional<double> number(char mark) const;
};

}  // namespace carpool::tool
