// A Markdown, CSV, TSV or space-aligned table. Its cells are kept as text until its end, since any of them
// may be the one that shows the decimal mark.
#pragma once

#include "tool/readers/column_names.h"

namespace carpool::tool {

struct GenericTable {
  struct Line {
    std::size_t number;
    std::vector<std::string> cells;
  };

  std::size_t line = 0;
  char separator = ' ';
  std::string title{};
  std::vector<GenericColumn> columns{};
  std::vector<Line> lines{};
};

// Each compared column, group of rows and repeat becomes a table. `unit` is for columns that name none.
// Throws AmbiguousText.
void add_generic_table(GenericTable table, std::optional<MeasureUnit> unit, ResultBuilder& builder);

// Finds such tables in a text: a header that names an axis, and then rows that fit it.
class TableFinder {
 public:
  TableFinder(ResultBuilder& builder, std::optional<MeasureUnit> unit) : builder_(builder), unit_(unit) {}

  // True if the line is the first row under the last line that `note` was given. Beside a tool's table, a
  // header of bare words is not accepted.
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
