#pragma once

#include "base/settings.h"
#include "collective/tally.h"

namespace carpool {

// Prints and writes what the settings ask for. A file that cannot be written is printed instead.
void give_summary(const Tally& tally, const Settings& settings);

}  // namespace carpool
