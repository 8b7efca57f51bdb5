#pragma once

#include <map>
#include <string>

namespace carpool::tool {

using Environment = std::map<std::string, std::string>;

Environment own_environment();
// Empty if it is not set.
std::string value_in(const Environment& environment, const std::string& name);
Environment overlaid(const Environment& below, Environment above);

}  // namespace carpool::tool
