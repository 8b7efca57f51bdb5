#include <fstream>

#include "common/format.h"
#include "common/settings.h"
#include "tool/cli/commands.h"

namespace carpool::tool {
namespace {

std::string roff(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (letter == '-' || letter == '\\') out += '\\';
    out += letter;
    if (letter == '\n') out += ".br\n";
  }
  return out;
}

void print_manual_command(const CLI::App& command) {
  fmt::print(".SS {}\n{}\n", command.get_name(), roff(command.get_description()));
  if (!command.get_footer().empty()) fmt::print(".PP\n{}\n", roff(command.get_footer()));
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    const bool shows_value = !option->get_positional() && option->get_items_expected_min() > 0;
    fmt::print(".TP\n.BI {}{}\n{}.\n", roff(option->get_name()),
               shows_value ? " \" " + roff(option->get_type_name()) + '"' : "",
               roff(option->get_description()));
  }
}

void print_manual_setting(const Setting& setting) {
  fmt::print(".TP\n.BR {} \"={}{}\"\n{}.\n", setting.variable, setting.default_text,
             setting.uniform_value != nullptr ? " *" : "", roff(setting.help));
}

}  // namespace

void print_manual_page(const CLI::App& app, const std::string& template_path) {
  std::ifstream file(template_path);
  if (!file) throw Error(formatted("cannot read {}: {}", template_path, describe_errno()));
  for (std::string line; std::getline(file, line);) {
    if (line == "%COMMANDS%") {
      for (const CLI::App* command : app.get_subcommands({})) print_manual_command(*command);
    } else if (line == "%SETTINGS%") {
      for (const Setting& setting : setting_table()) print_manual_setting(setting);
    } else {
      fmt::print("{}\n", line);
    }
  }
}

}  // namespace carpool::tool
