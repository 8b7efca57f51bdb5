// Defined in a file of their own, so that builds for different MPIs share the rest of the tool.
#pragma once

#include <string_view>

namespace carpool {

extern const std::string_view kVersion;

// Empty when the tool was built alone.
extern const std::string_view kBuiltForMpi;

}  // namespace carpool
