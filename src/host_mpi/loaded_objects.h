#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace carpool {

// The paths of this process's shared libraries.
std::vector<std::string> loaded_objects();

// Grows whenever a library is loaded. Cheap enough for every call.
std::uint64_t objects_ever_loaded();

}  // namespace carpool
