// Reads benchmark output as people paste it.
#pragma once

#include <istream>
#include <optional>
#include <string>

#include "tool/readers/harvest.h"
#include "tool/readers/quantity.h"

namespace carpool::tool {

// Adds the tables of one file, in their order. `unit` is for columns that name none. Throws AmbiguousText if
// there is no table, and Error for text that cannot be read or is past a limit.
void read_results(std::istream& text, const std::string& source, std::optional<MeasureUnit> unit,
                  Reading& reading);

// What the user has said of all tables.
struct Overrides {
  std::string operation{};
  std::uint64_t nodes = 0;
  std::uint64_t ppn = 0;
};

// After the last file.
void settle_tables(Reading& reading, const Overrides& overrides);

}  // namespace carpool::tool
