// One function for each kind of finding, in a file of its name. A finding's `cost` is the factor that it
// loses.
#pragma once

#include <span>

#include "tool/explain/explanation.h"

namespace carpool::tool {

std::optional<Finding> find_verdict(const Curve& curve, const Machine& machine);
Findings find_cliffs(const Curve& curve, const Reading& reading);
Findings find_differences(std::span<const Curve> curves, const Reading& reading);
Findings find_growth(std::span<const Curve> curves);
std::optional<Finding> find_tail(const Curve& curve, const Reading& reading);
Findings find_incomplete_runs(const Reading& reading);
Findings find_futile_settings(const Reading& reading);

}  // namespace carpool::tool
