#include "common/format.h"

namespace carpool {

std::string formatted_from(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace carpool
