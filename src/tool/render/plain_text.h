// Text of at most 80 columns, but for a single name that is longer.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tool/findings/finding.h"

namespace carpool::tool {

// All columns but the last are short. The first row is the heading.
using TextTable = std::vector<std::vector<std::string>>;

// What follows the summary of the finding with this index.
using FindingSuffix = std::function<std::string(std::size_t index)>;

// The lines after the first are indented as far as `lead` is long.
std::string wrapped(const std::string& lead, std::string_view text);
// After an empty line.
std::string table_text(const TextTable& table);
std::string findings_text(const Findings& findings, const std::string& if_none, const FindingSuffix& suffix);

}  // namespace carpool::tool
