// The commands, and what several of them share. Their help texts also make the manual page.
#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "common/error.h"
#include "common/machine.h"
#include "common/text.h"

namespace carpool::tool {

using Args = std::vector<std::string>;

void add_run_command(CLI::App& app, Args& args);
void add_bench_command(CLI::App& app);
void add_report_command(CLI::App& app);
void add_explain_command(CLI::App& app);
void add_plan_command(CLI::App& app);
void add_tune_command(CLI::App& app, Args& all_args);
void add_info_command(CLI::App& app);

// Copies the page's template, and fills in the commands and the settings.
void print_manual_page(const CLI::App& app, const std::string& template_path);

// Takes the user's program and its arguments out of `args`, so that no parser ever alters them. The program
// starts after "--", or at the first word that is neither an option of the command nor an option's value.
Args take_program(const CLI::App& command, Args& args);

template <typename Value>
CLI::Option* add_option(CLI::App& command, const char* option, const char* value_name, Value& value,
                        const std::string& help) {
  return command.add_option(option, value, help)->type_name(value_name);
}
void add_json_flag(CLI::App& command, bool& wants_json);
void add_machine_option(CLI::App& command, std::string& machine);

// These read an option's value, and name the option in an error.
std::optional<Machine> machine_option(const std::string& text);
std::uint64_t count_option(const char* option, std::string_view text, std::uint64_t most);
template <typename Choice>
Choice choice_option(const char* option, std::string_view text, std::span<const std::string_view> names) {
  return with_context(option, [&] { return parse_choice<Choice>(text, names); });
}

// These put the option's value into the environment, where the library reads it.
void add_setting_option(CLI::App& command, const std::string& option, const char* variable,
                        const std::string& value_name);
void add_setting_flag(CLI::App& command, const std::string& flag, const char* variable);

// A program that could not be started, with the status that a shell would give.
struct LaunchError : Error {
  LaunchError(const std::string& message, int of_shell) : Error(message), status(of_shell) {}
  int status;
};

// Found from this executable, so that the prefix can be moved.
std::filesystem::path library_path();
std::filesystem::path bench_path();

// Replaces this process with the command, with libcarpool.so preloaded.
[[noreturn]] void launch_with_carpool(std::vector<std::string> command);

}  // namespace carpool::tool
