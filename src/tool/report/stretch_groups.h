#pragma once

#include "tool/report/stretches.h"

namespace carpool::tool {

// Each slow stretch that is worth reporting by itself, and the small ones pooled if together they are.
// Those that are merely the shape of the program are left out.
std::vector<std::vector<Stretch>> costly_groups_of_stretches(const Run& run);

}  // namespace carpool::tool
