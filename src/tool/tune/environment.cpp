#include "tool/tune/environment.h"

#include <unistd.h>

#include <string_view>

namespace carpool::tool {

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t sign = text.find('='); sign != std::string_view::npos)
      environment.emplace(text.substr(0, sign), text.substr(sign + 1));
  }
  return environment;
}

std::string value_in(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

Environment overlaid(const Environment& below, Environment above) {
  above.insert(below.begin(), below.end());
  return above;
}

}  // namespace carpool::tool
