#pragma once

#include "common/profile_format/records.h"

namespace carpool::tool {

// Drops the rows that point to nothing, as they do when a section is lost, and those with impossible times.
// False if there were any.
bool mend(RankRecord& record);

}  // namespace carpool::tool
