#include <CLI/CLI.hpp>

#include "common/settings.h"
#include "tool/cli/commands.h"
#include "tool/cli/launch.h"
#include "tool/cli/setting_options.h"

namespace carpool::tool {

Words take_program(const CLI::App& command, Words& words) {
  if (words.empty() || words.front() != command.get_name()) return {};
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const CLI::Option* option = command.get_option_no_throw(*word++);
    if (option != nullptr && option->get_items_expected_min() > 0 && word != words.end()) ++word;
  }
  Words program(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return program;
}

void add_run_command(CLI::App& app, Words& words) {
  CLI::App* run = app.add_subcommand("run", "Run a program with Carpool: mpiexec -n 64 carpool run ./app");
  run->footer("After the options: [--] PROGRAM [ARG...]");
  add_setting_option(*run, "--policy", "CARPOOL_POLICY", "auto|always|never");
  add_setting_flag(*run, "--summary", "CARPOOL_SUMMARY");
  add_setting_option(*run, "--summary-json", "CARPOOL_SUMMARY_JSON", "FILE");
  add_setting_option(*run, "--profile", "CARPOOL_PROFILE", "DIR");
  add_setting_flag(*run, "--verify", "CARPOOL_VERIFY");
  add_setting_option(*run, "--skip", "CARPOOL_SKIP", "OPERATION,...");
  add_setting_flag(*run, "--reorder-sums", "CARPOOL_REORDER_SUMS");

  run->callback([program = take_program(*run, words)] {
    if (program.empty()) throw Error("run needs a program: mpiexec -n 64 carpool run ./app");
    checked_settings_from_environment();
    launch_with_carpool(program);
  });
}

}  // namespace carpool::tool
