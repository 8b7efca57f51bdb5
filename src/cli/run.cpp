#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <memory>

#include "base/settings.h"
#include "cli/commands.h"
#include "cli/launch.h"
#include "cli/setting_options.h"

namespace carpool {

void add_run_command(CLI::App& app) {
  CLI::App* run = app.add_subcommand("run", "Run a program with Carpool: mpiexec -n 64 carpool run ./app");
  add_setting_option(*run, "--policy", "CARPOOL_POLICY", "auto|always|never");
  add_setting_flag(*run, "--summary", "CARPOOL_SUMMARY");
  add_setting_option(*run, "--summary-json", "CARPOOL_SUMMARY_JSON", "FILE");

  const auto command = std::make_shared<std::vector<std::string>>();
  run->add_option("PROGRAM", *command, "The program and its arguments");
  run->positionals_at_end();
  run->callback([command] {
    if (command->empty()) throw Error("run needs a program: mpiexec -n 64 carpool run ./app");
    checked_settings_from_environment();
    launch_with_carpool(*command);
  });
}

}  // namespace carpool
