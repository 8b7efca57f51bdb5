// Finds the tables of people and spreadsheets in a text: a header that names an axis, and then rows that fit
// it.
#pragma once

#include <optional>
#include <string>

#include "tool/readers/generic_table.h"

namespace carpool::tool {

class TableFinder {
 public:
  TableFinder(ResultBuilder& builder, std::optional<MeasureUnit> unit) : builder_(builder), unit_(unit) {}

  // True if the line is the first row under the last line that `note` was given. Beside a tool's table, a
  // header of bare words is not believed.
  bool starts_with(const TextLine& line, bool is_beside_tool);
  // For a line that is no tool's. It may be a row, or the header or title of the next table.
  void note(const TextLine& line);
  void close();
  void forget_headings();

  // Why something that looked like a table was not read, if so.
  const std::string& diagnostic() const { return diagnostic_; }

 private:
  struct Heading {
    std::string text;
    std::size_t line = 0;
    char separator = ' ';
  };

  std::optional<GenericTable> table_under(const Heading& heading, const Heading* units, std::string_view row);
  bool parse_row(const TextLine& line);

  ResultBuilder& builder_;
  std::optional<MeasureUnit> unit_;
  std::array<Heading, 3> headings_;  // The latest first.
  std::optional<GenericTable> table_;
  std::size_t last_row_ = 0;
  std::string diagnostic_;
};

}  // namespace carpool::tool
