#pragma once

#include <string>
#include <string_view>

namespace carpool::tool {

// A symbol as its author wrote it: demangled, and without parameters, return type or the compiler's suffixes.
std::string function_name(std::string_view symbol);

}  // namespace carpool::tool
