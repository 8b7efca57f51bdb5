#pragma once

#include <string>
#include <string_view>

#include "common/machine.h"

namespace carpool::tool {

// "aurora, ethernet, ..."
std::string built_in_machine_names();

// These throw Error with the cause. A built-in name comes before a file's.
Machine find_machine(const std::string& name_or_path);
Machine parse_machine(std::string_view text, const std::string& default_name);

}  // namespace carpool::tool
