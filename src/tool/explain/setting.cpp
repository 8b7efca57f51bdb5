
#include "common/quoting.h"
#include "common/text.h"
#include "tool/explain/explanation.h"
#include "tool/findings/ineffective_settings.h"
#include "tool/readers/tokenizer.h"

namespace carpool::tool {
namespace {

// By the summary: a loop of commands has the same fault in each.
using FaultySettings = std::map<std::pair<std::string, std::string>, std::vector<std::size_t>>;

void check_command(const PastedCommand& command, std::size_t index, FaultySettings& faults) {
  const auto add = [&](std::string summary, std::string remedy) {
    faults[{std::move(summary), std::move(remedy)}].push_back(index);
  };
  for (const auto& [name, value] : command.unexported) {
    if (command.exported.contains(name) ||
        (command.passed.contains(name) && !command.passed.at(name).empty()))
      continue;
    add(formatted("{} has no effect: it is set in the shell, but not exported.", say_setting(name, value)),
        formatted("Add 'export {}' after it, or put it right before the launcher, with no ';' between.",
                  name));
  }
  for (const std::string& words : command.misplaced)
    add(formatted("{} has no effect: it stands after the program, so the launcher does not see it.", words),
        "Move it before the program's name.");

  MpiEnvironment here{.settings = command.passed};
  for (const auto& [name, value] : command.exported) {
    if (here.settings[name].empty()) here.settings[name] = value;
  }
  if (command.mpi == MpiFamily::unknown && !here.settings.contains("OMPI_MCA_pml")) return;
  here.is_open_mpi = command.mpi != MpiFamily::mpich;
  here.mpi = here.is_open_mpi ? "Open MPI" : "a relative of MPICH";
  here.uses_windows = contains_any(command.benchmark, {"_put", "_get", "_acc", "RMA", "EXT"});
  if (const std::string layer = here.value_of("OMPI_MCA_pml"); layer.find_first_of("^,") == std::string::npos)
    here.layer = layer;
  for (const Finding& finding : ineffective_settings_in(here)) add(finding.summary, finding.remedy);

  for (const auto& [name, value] : command.exported) {
    const bool stays_behind = command.mpi == MpiFamily::open_mpi && command.names_hosts &&
                              command.job.nodes != 1 && owner_of_variable(name) == VariableOwner::library;
    if (stays_behind && !command.passed.contains(name) &&
        !has(here.value_of("OMPI_MCA_mca_base_env_list"), name))
      add(formatted("{} does not reach other hosts: over ssh, Open MPI forwards it only when asked.", name),
          formatted("Add '-x {}'.", name));
  }
}

}  // namespace

Findings find_ineffective_settings(const ParseResult& parsed) {
  FaultySettings faults;
  std::multimap<std::size_t, std::size_t> tables_by_command;
  for (std::size_t table = 0; table < parsed.tables.size(); ++table) {
    if (const std::optional<std::size_t> command = parsed.tables[table].command)
      tables_by_command.emplace(*command, table);
  }
  for (std::size_t index = 0; index < parsed.commands.size(); ++index) {
    const PastedCommand& command = parsed.commands[index];
    if (command.has_output || (!command.benchmark.empty() && !command.may_be_a_comment))
      check_command(command, index, faults);
  }
  Findings findings;
  for (const auto& [words, commands] : faults) {
    Finding& finding = findings.emplace_back(
        Finding{.kind = FindingKind::setting, .summary = words.first, .remedy = words.second, .cost = 2});
    const PastedCommand& first = parsed.commands[commands.front()];
    finding.add_evidence("See the command in line {} of {}{}.", first.line, first.source,
                         commands.size() > 1 ? formatted(", and {} more", commands.size() - 1) : "");
    for (const std::size_t command : commands) {
      for (auto [entry, end] = tables_by_command.equal_range(command); entry != end; ++entry)
        finding.runs.push_back(entry->second);
    }
  }
  return findings;
}

}  // namespace carpool::tool
