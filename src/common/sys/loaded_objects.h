#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace carpool {

// The paths of this process's shared libraries.
std::vector<std::string> loaded_objects();

// A definition that is not Carpool's, also in a library loaded with RTLD_LOCAL. Null if there is none.
void* find_in_private_scopes(const char* name);

// Grows whenever a library is loaded. Cheap enough for every call.
std::uint64_t objects_ever_loaded();

}  // namespace carpool
