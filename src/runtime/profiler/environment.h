// The settings of Carpool, the MPI, UCX and libfabric in a rank's environment, as common/known_settings.h
// lets them be shown. No other variable is ever recorded.
#pragma once

#include "common/profile_format/records.h"

namespace carpool::runtime {

Facts settings_in_environment();

// The names, with blanks between, of those that a launcher above this process has and `seen` lacks.
std::string settings_left_behind(const Facts& seen);

// Empty if the variables show none.
std::string launcher_name();

}  // namespace carpool::runtime
