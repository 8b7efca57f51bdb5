#pragma once

#include <ostream>
#include <span>

#include "tool/profile/launch.h"
#include "tool/symbols/symbols.h"

namespace carpool::tool {

// One file with each rank's latest record and the names of all its addresses.
void write_pack(std::ostream& out, std::span<const Launch> launches, Symbols& symbols);

}  // namespace carpool::tool
