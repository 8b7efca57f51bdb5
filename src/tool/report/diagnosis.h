#pragma once

#include <functional>
#include <span>

#include "tool/profile/profile.h"
#include "tool/report/report.h"
#include "tool/symbols/symbols.h"

namespace carpool::tool {

// `on_progress` gets the number of ranks read so far, over all launches.
Report diagnose(std::span<const Profile> profiles, Symbols& symbols,
                const std::function<void(std::size_t)>& on_progress);

}  // namespace carpool::tool
