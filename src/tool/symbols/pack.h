#pragma once

#include <ostream>
#include <span>

#include "tool/profile/profile.h"
#include "tool/symbols/symbols.h"

namespace carpool::tool {

// One file with each rank's latest record and the names of all its addresses.
void write_pack(std::ostream& out, std::span<const Profile> profiles, Symbols& symbols);

}  // namespace carpool::tool
