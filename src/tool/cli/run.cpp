#include <CLI/CLI.hpp>

#include "common/settings.h"
#include "tool/cli/commands.h"

namespace carpool::tool {

void add_run_command(CLI::App& app, Args& args) {
  CLI::App* run = app.add_subcommand("run", "Run a program with Carpool: mpiexec -n 64 carpool run ./app");
  run->footer(
      "After the options: [--] PROGRAM [ARG...]\n"
      "It preloads libcarpool.so and executes the program. Without options it prints and writes nothing.");
  add_setting_option(*run, "--policy", "CARPOOL_POLICY", "auto|always|never");
  add_setting_flag(*run, "--summary", "CARPOOL_SUMMARY");
  add_setting_option(*run, "--summary-json", "CARPOOL_SUMMARY_JSON", "FILE");
  add_setting_option(*run, "--profile", "CARPOOL_PROFILE", "DIR");
  add_setting_flag(*run, "--verify", "CARPOOL_VERIFY");
  add_setting_option(*run, "--skip", "CARPOOL_SKIP", "OPERATION,...");
  add_setting_flag(*run, "--reorder-sums", "CARPOOL_REORDER_SUMS");

  run->callback([program = take_program(*run, args)] {
    if (program.empty()) throw Error("run needs a program: mpiexec -n 64 carpool run ./app");
    checked_settings_from_environment();
    launch_with_carpool(program);
  });
}

}  // namespace carpool::tool
