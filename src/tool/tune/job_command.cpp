#include "tool/tune/job_command.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/mpi_catalog.h"
#include "common/quoting.h"
#include "common/text.h"
#include "common/units.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

bool is_among(std::string_view arg, std::initializer_list<std::string_view> args) {
  return std::find(args.begin(), args.end(), arg) != args.end();
}

// Such as -c or -lc.
bool introduces_shell_text(std::string_view arg) {
  return arg.size() <= 4 && arg.starts_with('-') && !arg.starts_with("--") && arg.ends_with('c');
}

// Of a job script. Anything longer is data that a script carries along.
std::string start_of_file(const std::filesystem::path& path) {
  std::string text(64 * kKiB, '\0');
  text.resize(static_cast<std::size_t>(std::ifstream(path).read(text.data(), std::ssize(text)).gcount()));
  return text;
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name, const Environment& environment) {
  std::error_code ignored;
  const std::string folders = has(name, "/") ? "" : value_in(environment, "PATH");
  for (const std::string_view folder : split(folders, ':')) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    if (is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0) return path;
  }
  if (std::filesystem::is_regular_file(name, ignored)) return name;
  return std::nullopt;
}

JobCommand::JobCommand(std::vector<std::string> args) : args_(std::move(args)) {
  for (std::size_t arg = 0; arg < args_.size(); ++arg) split_into_terms(arg);
  for (std::size_t index = 0; index < terms_.size(); ++index) read_setting_at(index);
  const auto launches = [](const std::string& text) {
    return !has(text, "=") && launcher_in(text).starts_ranks;
  };
  while (launcher_ < terms_.size() && !launches(term(launcher_))) ++launcher_;
  if (launcher_in(launcher()).name == "srun") read_export_list();
}

// A list with values is left as it is, since those are settings of their own.
void JobCommand::read_export_list() {
  constexpr std::string_view kJoined = "--export=";
  for (std::size_t index = launcher_; index + 1 < terms_.size(); ++index) {
    const auto [arg, start, length, is_shell_text] = terms_[index];
    const bool is_joined = std::string_view(args_[arg]).substr(start).starts_with(kJoined);
    if (!is_joined && term(index) != "--export") continue;
    const Span list = is_joined ? Span{arg, start + kJoined.size(), length - kJoined.size(), is_shell_text}
                                : terms_[index + 1];
    if (text_of(list).find_first_of("=$") == std::string::npos) settings_.push_back({kSrunExportList, list});
    return;
  }
}

void JobCommand::split_into_terms(std::size_t arg) {
  const std::string& text = args_[arg];
  if (arg == 0 || !introduces_shell_text(args_[arg - 1])) {
    terms_.push_back({arg, 0, text.size(), false});
    return;
  }
  for (const ShellCommand& command : split_shell_text(text, "\r\n;&|()")) {
    for (const std::string_view term : command) {
      if (term.front() != '\\')
        terms_.push_back({arg, static_cast<std::size_t>(term.data() - text.data()), term.size(), true});
    }
  }
}

std::string JobCommand::text_of(const Span& span) const {
  std::string text = args_[span.arg].substr(span.start, span.length);
  if (span.is_shell_text) std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  return text;
}

std::string JobCommand::term(std::size_t index) const {
  return index < terms_.size() ? text_of(terms_[index]) : "";
}

// NAME=VALUE, alone or after an option's own '='. In srun's --export, commas stand between several.
void JobCommand::read_assignments(const Span& span) {
  const std::string_view text = std::string_view(args_[span.arg]).substr(span.start, span.length);
  if (span.is_shell_text && starts_with_any(text, {"\"", "'"})) {
    const std::string name(split(text_of(span), '=').front());
    if (has(text, "=") && is_command_line_variable(name)) settings_.push_back({name, span, name + "="});
    return;
  }
  const bool is_list = starts_with_any(text, {"--export=", "ALL,"});
  for (std::size_t at = text.starts_with("--") ? text.find('=') + 1 : 0; at < text.size();) {
    const std::size_t end = is_list ? std::min(text.find(',', at), text.size()) : text.size();
    const std::size_t sign = text.find('=', at);
    if (sign < end && is_command_line_variable(text.substr(at, sign - at))) {
      settings_.push_back({std::string(text.substr(at, sign - at)),
                           {span.arg, span.start + sign + 1, end - sign - 1, span.is_shell_text}});
    }
    at = end + 1;
  }
}

void JobCommand::read_policy_from(std::size_t index) {
  constexpr std::string_view kJoined = "--policy=";
  while (index + 1 < terms_.size() && term(index).starts_with("--") && term(index) != "--") {
    const std::string option = term(index);
    const auto [arg, start, length, is_shell_text] = terms_[index];
    if (option == "--policy") settings_.push_back({"CARPOOL_POLICY", terms_[index + 1]});
    if (option.starts_with(kJoined))
      settings_.push_back(
          {"CARPOOL_POLICY", {arg, start + kJoined.size(), length - kJoined.size(), is_shell_text}});
    index += is_among(option, {"--policy", "--profile", "--summary-json"}) ? 2 : 1;
  }
}

void JobCommand::read_setting_at(std::size_t index) {
  read_assignments(terms_[index]);
  const std::string option = term(index);
  const std::string name = term(index + 1);
  if (option.ends_with("carpool") && name == "run") read_policy_from(index + 2);
  if (index + 2 >= terms_.size() || has(name, "=")) return;
  if (is_among(option, {"-mca", "--mca", "-gmca", "--gmca", "--omca"}))
    settings_.push_back({"OMPI_MCA_" + name, terms_[index + 2]});
  if (is_among(option, {"-genv", "--genv", "-env"}) && is_command_line_variable(name))
    settings_.push_back({name, terms_[index + 2]});
}

std::vector<std::string> JobCommand::terms() const {
  std::vector<std::string> all;
  for (std::size_t index = 0; index < terms_.size(); ++index) all.push_back(term(index));
  return all;
}

std::string JobCommand::launcher() const { return term(launcher_); }

Environment JobCommand::settings() const {
  Environment found;
  for (const auto& [name, value, prefix] : settings_) found[name] = text_of(value).substr(prefix.size());
  return found;
}

bool JobCommand::runs_carpool() const {
  for (std::size_t index = 0; index < terms_.size(); ++index) {
    if (term(index).ends_with("carpool") && is_among(term(index + 1), {"run", "bench"})) return true;
  }
  return false;
}

// The program's own -x counts too, which does no harm: ours is then added to it.
bool JobCommand::forwards_by_option() const {
  // A shell may have the launcher in a variable.
  const bool is_hidden = launcher_ == terms_.size();
  for (std::size_t index = is_hidden ? 1 : launcher_; index < terms_.size(); ++index) {
    const bool may_be_option = !is_hidden || (terms_[index].is_shell_text &&
                                              !is_among(term(index - 1), {"set", "[", "[[", "!", "test"}));
    if (may_be_option && is_among(term(index), {"-x", "--x"})) return true;
  }
  return false;
}

std::string JobCommand::option_that_hides_environment() const {
  for (std::size_t index = launcher_; index < terms_.size(); ++index) {
    std::string option = term(index) == "--export" ? "--export=" + term(index + 1) : term(index);
    const bool exports_few = option.starts_with("--export=") && !has(option, "ALL");
    if (exports_few) return "--export";
    if (is_among(option, {"-genvnone", "-envnone", "-genvlist", "-envlist", "--envnone"})) return option;
  }
  return "";
}

std::vector<std::string> JobCommand::with(const Environment& changes,
                                          const std::vector<std::string>& forwarded) const {
  std::vector<std::string> options;
  for (const std::string& name : forwarded) options.insert(options.end(), {"-x", name});
  std::vector<std::string> args = args_;
  // From the end, so that the places before an edit stay right.
  for (std::size_t index = terms_.size(); index-- > 0;) {
    const Span& place = terms_[index];
    // Each program of an MPMD command has options of its own.
    const bool parts_programs = index > launcher_ && term(index) == ":" &&
                                (!place.is_shell_text || place.arg == terms_[launcher_].arg);
    if (!options.empty() && (index == launcher_ || parts_programs)) {
      if (place.is_shell_text) {
        args[place.arg].insert(place.start + place.length, " " + shell_line(options));
      } else {
        args.insert(args.begin() + static_cast<std::ptrdiff_t>(place.arg) + 1, options.begin(),
                    options.end());
      }
    }
    for (auto setting = settings_.rbegin(); setting != settings_.rend(); ++setting) {
      const auto [arg, start, length, is_shell_text] = setting->value;
      const auto change = changes.find(setting->name);
      if (change != changes.end() && arg == place.arg && start >= place.start &&
          start <= place.start + place.length)
        args[arg].replace(start, length,
                          is_shell_text ? shell_quoted(setting->prefix + change->second) : change->second);
    }
  }
  return args;
}

std::vector<JobScript> scripts_of(const JobCommand& command, const Environment& environment) {
  std::vector<JobScript> scripts;
  for (const std::string& term : command.terms()) {
    const auto path = term == command.launcher() ? std::nullopt : find_program(term, environment);
    if (!path) continue;
    const std::string text = start_of_file(*path);
    const bool names_a_shell = text.starts_with("#!") && has(split(text, '\n').front(), "sh");
    if (names_a_shell || term.ends_with(".sh")) scripts.push_back({term, JobCommand({"sh", "-c", text})});
  }
  return scripts;
}

}  // namespace carpool::tool
