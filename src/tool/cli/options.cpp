#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "common/format.h"
#include "common/settings.h"
#include "tool/cli/commands.h"
#include "tool/model/machine_file.h"

namespace carpool::tool {
namespace {

// Some file systems show every file as executable, so its start must say so too.
bool is_a_program(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || access(path.c_str(), X_OK) != 0) return false;
  std::string start(4, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == "\177ELF" || start.starts_with("#!");
}

}  // namespace

Args take_program(const CLI::App& command, Args& args) {
  if (args.empty() || args.front() != command.get_name()) return {};
  auto arg = args.begin() + 1;
  while (arg != args.end() && arg->starts_with('-') && *arg != "--") {
    const CLI::Option* option = command.get_option_no_throw(*arg++);
    if (option != nullptr && option->get_items_expected_min() > 0 && arg != args.end()) ++arg;
  }
  Args program(arg != args.end() && *arg == "--" ? arg + 1 : arg, args.end());
  args.erase(arg, args.end());
  return program;
}

void add_json_flag(CLI::App& command, bool& wants_json) {
  command.add_flag("--json", wants_json, "Print JSON in place of the text");
}

void add_machine_option(CLI::App& command, std::string& machine) {
  add_option(command, "--machine", "NAME|FILE", machine,
             "A machine file, or one of " + built_in_machine_names());
}

std::optional<Machine> machine_option(const std::string& text) {
  if (text.empty()) return std::nullopt;
  return with_context("--machine", [&] { return find_machine(text); });
}

std::uint64_t count_option(const char* option, std::string_view text, std::uint64_t most) {
  return with_context(option, [&] { return parse_count_within(text, 1, most); });
}

void add_setting_option(CLI::App& command, const std::string& option, const char* variable,
                        const std::string& value_name) {
  const Setting& setting = setting_named(variable);
  const auto store = [option, value_name, &setting](const std::string& text) {
    if (text.starts_with("--"))
      throw Error(formatted("{} needs a value, and got the option {}", option, text));
    if ((value_name == "DIR" || value_name == "FILE") && is_a_program(text)) {
      throw Error(formatted("{0} needs a {1} before the program, and got the program {2}: {0} {1} {2}",
                            option, value_name, text));
    }
    Settings trial;
    with_context(formatted("{} ({})", option, setting.variable), [&] { setting.store(trial, text); });
    setenv(setting.variable, text.c_str(), 1);
  };
  command.add_option_function<std::string>(option, store, std::string(setting.help))
      ->type_name(value_name)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void add_setting_flag(CLI::App& command, const std::string& flag, const char* variable) {
  command.add_flag_callback(
      flag, [variable] { setenv(variable, "on", 1); }, std::string(setting_named(variable).help));
}

}  // namespace carpool::tool
