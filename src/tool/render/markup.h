#pragma once

#include <string>
#include <string_view>

#include "common/quoting.h"

namespace carpool::tool {

// For the content of an element, or of a quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
  }
  return safe;
}

}  // namespace carpool::tool
