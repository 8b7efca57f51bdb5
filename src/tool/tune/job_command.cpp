#include "tool/tune/job_command.h"

#include <fstream>

#include "common/mpi_catalog.h"
#include "common/quoting.h"
#include "common/text.h"
#include "common/units.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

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
  for (std::size_t arg = 0; arg < args_.size(); ++arg) tokenize(arg);
  for (std::size_t index = 0; index < tokens_.size(); ++index) read_setting_at(index);
  const auto launches = [](const std::string& text) {
    return !has(text, "=") && launcher_in(text).starts_ranks;
  };
  while (launcher_ < tokens_.size() && !launches(token(launcher_))) ++launcher_;
  if (launcher_in(launcher()).name == "srun") read_export_list();
}

// A list with values is left as it is, since those are settings of their own.
void JobCommand::read_export_list() {
  constexpr std::string_view kJoined = "--export=";
  for (std::size_t index = launcher_; index + 1 < tokens_.size(); ++index) {
    const Span& span = tokens_[index];
    const bool is_joined = std::string_view(args_[span.arg]).substr(span.start).starts_with(kJoined);
    if (!is_joined && token(index) != "--export") continue;
    const Span list = is_joined ? span.after(kJoined) : tokens_[index + 1];
    if (text_of(list).find_first_of("=$") == std::string::npos) settings_.push_back({kSrunExportList, list});
    return;
  }
}

void JobCommand::tokenize(std::size_t arg) {
  const std::string& text = args_[arg];
  if (arg == 0 || !introduces_shell_text(args_[arg - 1])) {
    tokens_.push_back({arg, 0, text.size(), false});
    return;
  }
  for (const ShellCommand& command : split_shell_text(text, "\r\n;&|()")) {
    for (const std::string_view token : command) {
      if (token.front() != '\\')
        tokens_.push_back({arg, static_cast<std::size_t>(token.data() - text.data()), token.size(), true});
    }
  }
}

std::string JobCommand::text_of(const Span& span) const {
  std::string text = args_[span.arg].substr(span.start, span.length);
  if (span.is_shell_text) std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  return text;
}

std::string JobCommand::token(std::size_t index) const {
  return index < tokens_.size() ? text_of(tokens_[index]) : "";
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
  while (index + 1 < tokens_.size() && token(index).starts_with("--") && token(index) != "--") {
    const std::string option = token(index);
    if (option == "--policy") settings_.push_back({"CARPOOL_POLICY", tokens_[index + 1]});
    if (option.starts_with(kJoined)) settings_.push_back({"CARPOOL_POLICY", tokens_[index].after(kJoined)});
    index += is_one_of(option, "--policy --profile --summary-json") ? 2 : 1;
  }
}

void JobCommand::read_setting_at(std::size_t index) {
  read_assignments(tokens_[index]);
  const std::string option = token(index);
  const std::string name = token(index + 1);
  if (option.ends_with("carpool") && name == "run") read_policy_from(index + 2);
  if (index + 2 >= tokens_.size() || has(name, "=")) return;
  if (is_one_of(option, "-mca --mca -gmca --gmca --omca"))
    settings_.push_back({"OMPI_MCA_" + name, tokens_[index + 2]});
  if (is_one_of(option, "-genv --genv -env") && is_command_line_variable(name))
    settings_.push_back({name, tokens_[index + 2]});
}

std::vector<std::string> JobCommand::tokens() const {
  return mapped(tokens_, [this](const Span& span) { return text_of(span); });
}

std::string JobCommand::launcher() const { return token(launcher_); }

Environment JobCommand::settings() const {
  Environment found;
  for (const auto& [name, value, prefix] : settings_) found[name] = text_of(value).substr(prefix.size());
  return found;
}

bool JobCommand::runs_carpool() const {
  for (std::size_t index = 0; index < tokens_.size(); ++index) {
    if (token(index).ends_with("carpool") && is_one_of(token(index + 1), "run bench")) return true;
  }
  return false;
}

// The program's own -x counts too, which does no harm: ours is then added to it.
bool JobCommand::forwards_by_option() const {
  // A shell may have the launcher in a variable.
  const bool is_hidden = launcher_ == tokens_.size();
  for (std::size_t index = is_hidden ? 1 : launcher_; index < tokens_.size(); ++index) {
    const bool may_be_option =
        !is_hidden || (tokens_[index].is_shell_text && !is_one_of(token(index - 1), "set [ [[ ! test"));
    if (may_be_option && is_one_of(token(index), "-x --x")) return true;
  }
  return false;
}

std::string JobCommand::option_that_hides_environment() const {
  for (std::size_t index = launcher_; index < tokens_.size(); ++index) {
    std::string option = token(index) == "--export" ? "--export=" + token(index + 1) : token(index);
    const bool exports_few = option.starts_with("--export=") && !has(option, "ALL");
    if (exports_few) return "--export";
    if (is_one_of(option, "-genvnone -envnone -genvlist -envlist --envnone")) return option;
  }
  return "";
}

std::vector<std::string> JobCommand::with(const Environment& changes,
                                          const std::vector<std::string>& forwarded) const {
  std::vector<std::string> options;
  for (const std::string& name : forwarded) options.insert(options.end(), {"-x", name});
  std::vector<std::string> args = args_;
  // From the end, so that the positions before an edit stay right.
  for (std::size_t index = tokens_.size(); index-- > 0;) {
    const Span& span = tokens_[index];
    // Each program of an MPMD command has options of its own.
    const bool parts_programs = index > launcher_ && token(index) == ":" &&
                                (!span.is_shell_text || span.arg == tokens_[launcher_].arg);
    if (!options.empty() && (index == launcher_ || parts_programs)) {
      if (span.is_shell_text) {
        args[span.arg].insert(span.start + span.length, " " + shell_line(options));
      } else {
        args.insert(args.begin() + static_cast<std::ptrdiff_t>(span.arg) + 1, options.begin(), options.end());
      }
    }
    for (auto setting = settings_.rbegin(); setting != settings_.rend(); ++setting) {
      const auto [arg, start, length, is_shell_text] = setting->value;
      const auto change = changes.find(setting->name);
      if (change != changes.end() && arg == span.arg && start >= span.start &&
          start <= span.start + span.length)
        args[arg].replace(start, length,
                          is_shell_text ? shell_quoted(setting->prefix + change->second) : change->second);
    }
  }
  return args;
}

std::vector<JobScript> scripts_of(const JobCommand& command, const Environment& environment) {
  std::vector<JobScript> scripts;
  for (const std::string& span : command.tokens()) {
    const auto path = span == command.launcher() ? std::nullopt : find_program(span, environment);
    if (!path) continue;
    const std::string text = start_of_file(*path);
    const bool names_a_shell = text.starts_with("#!") && has(split(text, '\n').front(), "sh");
    if (names_a_shell || span.ends_with(".sh")) scripts.push_back({span, JobCommand({"sh", "-c", text})});
  }
  return scripts;
}

}  // namespace carpool::tool
