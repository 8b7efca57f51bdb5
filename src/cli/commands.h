#pragma once

#include <CLI/App.hpp>

namespace carpool {

void add_run_command(CLI::App& app);
void add_bench_command(CLI::App& app);
void add_info_command(CLI::App& app);

}  // namespace carpool
