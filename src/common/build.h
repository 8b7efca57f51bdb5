#pragma once

#include <string_view>

namespace carpool {

extern const std::string_view kVersion;

}  // namespace carpool
