// A Markdown, CSV, TSV or space-aligned table. Its cells are kept as text until its end, since any of them
// may be the one that shows the decimal mark.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tool/readers/column_names.h"
#include "tool/readers/results.h"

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

}  // namespace carpool::tool
