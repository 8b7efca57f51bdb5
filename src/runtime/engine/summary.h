#pragma once

#include "common/settings.h"
#include "runtime/engine/stats.h"

namespace carpool::runtime {

// Prints and writes what the settings ask for. A file that cannot be written is printed instead.
// `reason_for_all` is for a job whose calls Carpool has not even counted.
void give_summary(const Stats& stats, const Settings& settings, Reason reason_for_all = Reason::none);

}  // namespace carpool::runtime
