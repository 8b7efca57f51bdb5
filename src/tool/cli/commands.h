#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

namespace carpool::tool {

using Words = std::vector<std::string>;

// Takes the user's program and its arguments out of `words`, so that no parser ever alters them. The program
// starts after "--", or at the first word that is neither an option of the command nor an option's value.
Words take_program(const CLI::App& command, Words& words);

void add_run_command(CLI::App& app, Words& words);
void add_bench_command(CLI::App& app);
void add_report_command(CLI::App& app);
void add_explain_command(CLI::App& app);
void add_plan_command(CLI::App& app);
void add_tune_command(CLI::App& app, Words& all_words);
void add_info_command(CLI::App& app);

void add_machine_option(CLI::App& command, std::string& machine);

}  // namespace carpool::tool
