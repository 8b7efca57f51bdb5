// A Markdown, CSV, TSV or space-aligned table. Its cells are kept as text until its end, since any of them
// may be the one that shows the decimal mark.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tool/readers/harvest.h"
#include "tool/readers/sheet_columns.h"

namespace carpool::tool {

struct Sheet {
  struct Line {
    std::size_t number;
    std::vector<std::string> cells;
  };

  std::size_t line = 0;
  char separator = ' ';
  std::string title{};
  std::vector<SheetColumn> columns{};
  std::vector<Line> lines{};
};

// Each compared column, group of rows and repeat becomes a table. `unit` is for columns that name none.
// Throws AmbiguousText.
void harvest_sheet(Sheet sheet, std::optional<MeasureUnit> unit, Harvest& harvest);

}  // namespace carpool::tool
