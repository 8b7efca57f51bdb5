// The pictures of the HTML page. The size of each is bounded, whatever the size of the job.
#pragma once

#include <string>

#include "tool/report/report.h"

namespace carpool::tool {

std::string heat_map(const RunView& run);
std::string step_chart(const RunView& run);
std::string growth_chart(const Report& report);

// Frames with a name in `highlighted` stand out.
std::string flame_graph(const FoldedStacks& stacks, const std::vector<std::string>& highlighted);

}  // namespace carpool::tool
