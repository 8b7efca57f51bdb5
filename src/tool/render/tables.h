// The wording and the tables that text and HTML share.
#pragma once

#include <string>
#include <vector>

#include "tool/report/report.h"

namespace carpool::tool {

// All columns but the last are short. The first row is the heading.
using TextTable = std::vector<std::vector<std::string>>;

std::string title_of(const RunView& run);
std::string name_of(const Series& series);
std::string runs_of(const Finding& finding,
                    const Report& report);  // " (run 2)", or nothing for a single run.
std::string no_findings_text();

// Pairs of a label and a sentence.
TextTable overview_rows(const RunView& run);
TextTable top_sites(const RunView& run, std::size_t most);
TextTable top_functions(const RunView& run, std::size_t most);
TextTable scaling_table(const Report& report, std::size_t most);

}  // namespace carpool::tool
