// The lines of pasted text, without what terminals, launchers and Markdown have added to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <istream>
#include <string_view>

#include "common/units.h"

namespace carpool::tool {

// Throws Error if a text so long is past the limit.
void refuse_text_of(std::uintmax_t bytes);

struct TextLine {
  std::string_view text;  // No blanks at its ends, but for tabs, which may stand for empty cells.
  std::size_t number = 0;
  bool is_unfinished = false;  // The last, with no line end.
};

// Memory does not grow with the text. Throws Error if it is too large, or not UTF-8.
void for_each_line(std::istream& text, const std::function<void(const TextLine&)>& visit);

}  // namespace carpool::tool
