// fmt is compiled in, and takes five seconds to compile wherever it formats. So it does that in one place.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>

namespace carpool {

std::string formatted_from(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Arguments>
std::string formatted(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return formatted_from(pattern, fmt::make_format_args(arguments...));
}

}  // namespace carpool
