// fmt is compiled in, and takes five seconds to compile wherever it formats. So it does that in one place.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>

namespace carpool {

std::string formatted_from(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Arguments>
std::string formatted(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
// Version 12 deprecates the conversion, and version 9 has nothing else.
#if FMT_VERSION >= 110000
  return formatted_from(pattern.get(), fmt::make_format_args(arguments...));
#else
  return formatted_from(pattern, fmt::make_format_args(arguments...));
#endif
}

}  // namespace carpool
