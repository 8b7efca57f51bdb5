#pragma once

#include <span>

#include "tool/report/report.h"
#include "tool/report/run.h"

namespace carpool::tool {

// `on_progress` gets the number of ranks read so far, over all profiles.
Report diagnose(std::span<const Profile> profiles, Symbols& symbols, const OnProgress& on_progress);

}  // namespace carpool::tool
