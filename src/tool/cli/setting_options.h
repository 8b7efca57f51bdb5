// An option that stands for a setting puts its value into the environment, where the library reads it.
#pragma once

#include <CLI/App.hpp>
#include <string>

namespace carpool::tool {

void add_setting_option(CLI::App& command, const std::string& option, const char* variable,
                        const std::string& value_name);
void add_setting_flag(CLI::App& command, const std::string& flag, const char* variable);

}  // namespace carpool::tool
