// The parts of a page with no scripts, which loads nothing. All take text, and escape it.
#pragma once

#include <string>
#include <string_view>

#include "tool/render/tables.h"

namespace carpool::tool {

std::string page_start(const std::string& title);
constexpr const char* kPageEnd = "</body></html>\n";

std::string element(std::string_view tag, std::string_view text);
std::string hint(std::string_view text);
std::string table_html(const TextTable& table);
std::string finding_html(const Finding& finding, const std::string& suffix = "");
std::string no_findings_html(std::string_view text);

}  // namespace carpool::tool
