#pragma once

#include <unistd.h>

#include <map>
#include <string>

#include "tool/findings/containers.h"

namespace carpool::tool {

using Environment = std::map<std::string, std::string>;

inline Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const std::size_t sign = text.find('='); sign != std::string_view::npos)
      environment.emplace(text.substr(0, sign), text.substr(sign + 1));
  }
  return environment;
}

// Empty if it is not set.
inline std::string value_in(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

inline Environment overlaid(const Environment& below, Environment above) {
  above.insert(below.begin(), below.end());
  return above;
}

}  // namespace carpool::tool
