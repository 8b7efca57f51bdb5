// Reads and explains text as `carpool explain` does.
#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "tool/readers/read.h"

namespace carpool::testing {

using namespace tool;

inline ParseResult read_pasted(const std::vector<std::string>& files, const Overrides& overrides = {}) {
  ParseResult parsed;
  for (std::size_t number = 0; const std::string& text : files) {
    std::istringstream stream(text);
    read_results(stream, "file" + std::to_string(++number), std::nullopt, parsed);
  }
  apply_overrides(parsed, overrides);
  return parsed;
}

inline ParseResult read_pasted(const std::string& text) { return read_pasted(std::vector{text}); }

// "8:1.5e-06 16:2e-06", by size or else by ranks.
inline std::string rows_of(const ResultTable& table) {
  std::ostringstream out;
  for (const ResultRow& row : table.rows)
    out << (&row == table.rows.data() ? "" : " ") << row.size.value_or(row.ranks.value_or(0)) << ':'
        << row.value;
  return out.str();
}

// "alltoall 4/16 8:1.5e-06", where 4 is the nodes and 16 the ranks.
inline std::vector<std::string> digest_of(const ParseResult& parsed) {
  std::vector<std::string> tables;
  for (const ResultTable& table : parsed.tables) {
    tables.push_back(table.operation + " " + std::to_string(table.job.nodes) + "/" +
                     std::to_string(table.job.ranks) + " " + rows_of(table));
  }
  return tables;
}

}  // namespace carpool::testing
