// The wording and the tables of an explanation, which text and HTML share.
#pragma once

#include "tool/explain/explanation.h"
#include "tool/render/tables.h"

namespace carpool::tool {

// "Table 1 (alltoall): 64 ranks on 16 nodes, from line 3 of osu.txt"
std::string title_of(const Curve& curve);
// A long curve is thinned out.
TextTable points_table(const Curve& curve, const std::optional<Machine>& machine);
std::string no_findings_text(const Explanation& explanation);
// How to read the tables. Empty if they need no key.
std::string key_to_tables(const Explanation& explanation);

}  // namespace carpool::tool
