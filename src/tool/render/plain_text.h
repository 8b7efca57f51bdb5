// Text of at most 80 columns, but for a single name that is longer.
#pragma once

#include <string>
#include <string_view>

#include "tool/render/tables.h"

namespace carpool::tool {

// The lines after the first are indented as far as `lead` is long.
std::string wrapped(const std::string& lead, std::string_view text);
// After an empty line.
std::string table_text(const TextTable& table);
// `number` counts from 1. `suffix` follows the summary.
std::string finding_text(const Finding& finding, std::size_t number, const std::string& suffix = "");

}  // namespace carpool::tool
