// The parts of a page with no scripts, which loads nothing. All take text, and escape it.
#pragma once

#include <string>
#include <string_view>

#include "tool/render/plain_text.h"

namespace carpool::tool {

// For the content of an element, or of a quoted attribute.
std::string escaped(std::string_view text);

std::string page_start(const std::string& title);
constexpr const char* kPageEnd = "</body></html>\n";

std::string element(std::string_view tag, std::string_view text);
std::string hint(std::string_view text);
std::string table_html(const TextTable& table);
std::string findings_html(const Findings& findings, const std::string& if_none, const FindingSuffix& suffix);

}  // namespace carpool::tool
