#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <filesystem>

#include "common/build.h"
#include "common/format.h"
#include "common/quoting.h"
#include "common/reason.h"
#include "common/settings.h"
#include "common/sys/segment.h"
#include "common/sys/single_copy.h"
#include "common/text.h"
#include "tool/cli/commands.h"
#include "tool/render/plain_text.h"

namespace carpool::tool {
namespace {

// Yama lets a process read its children but not its parent or siblings, so a child stands in for a neighbour.
template <typename Trial>
bool succeeds_in_neighbour(const Trial& trial) {
  const pid_t child = fork();
  if (child == 0) _exit(trial() ? 0 : 1);
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::string shared_memory_status(const Settings& settings) {
  try {
    const Segment segment(settings.arena_directory, kMiB);
    const bool can_attach = succeeds_in_neighbour([&segment] {
      try {
        return Segment(segment.name()).header().key == segment.name().key;
      } catch (const Error&) {
        return false;
      }
    });
    if (!can_attach) return "no: a process may not open its neighbour's files in /proc; calls go to the MPI";
    return formatted("yes, {} has {} free", settings.arena_directory,
                     format_bytes(std::filesystem::space(settings.arena_directory).available));
  } catch (const Error& error) {
    return formatted("no: {}; calls go to the MPI", error.what());
  }
}

std::string single_copy_status() {
  static constexpr std::uint64_t kWord = 1;
  const auto address = reinterpret_cast<std::uintptr_t>(&kWord);
  return succeeds_in_neighbour([address] { return can_read_process(getppid(), address, kWord); })
             ? "yes"
             : "no: process_vm_readv is denied here, unless the MPI allows it; large blocks are piped";
}

void print_host(const Settings& settings) {
  const CpuShare share = own_cpu_share();
  fmt::print("\nThis host\n  shared memory  {}\n", shared_memory_status(settings));
  fmt::print("  single copy    {}\n", single_copy_status());
  fmt::print("  cores          {} by affinity, {}\n", CPU_COUNT(&share.affinity),
             share.quota.cores > 0 ? formatted("{:.3g} by quota", share.quota.cores) : "no quota");
}

void print_served_calls(const Settings& settings) {
  std::vector<std::string_view> served;
  std::vector<std::string_view> skipped;
  for (std::size_t index = 0; index < kOperationNames.size(); ++index) {
    if (index % kForms == 0 && !settings.skipped[index]) served.push_back(kOperationNames[index]);
    if (settings.skipped[index]) skipped.push_back(kOperationNames[index]);
  }
  const auto row = [](std::string_view label, const std::string& text) {
    fmt::print("{}", wrapped(formatted("  {:<15}", label), text));
  };
  fmt::print("\nCalls that Carpool can serve ('carpool run --summary' says which of a job's it did)\n");
  row("blocking", formatted("{}", fmt::join(served, ", ")));
  std::string pending = settings.trusts_progress ? "their nonblocking and persistent forms"
                                                 : "their nonblocking and persistent forms, unless the "
                                                   "program may make one-sided, file or connecting calls";
  if (starts_with_any(kBuiltForMpi, {"MPICH 3.", "MPICH 4.0", "MPICH 4.1", "MPICH 4.2"}))
    pending = formatted("none: {}", text_of(Reason::no_hook).words);
  row("other forms", pending);
  std::string sums =
      starts_with_any(kBuiltForMpi, {"Open MPI 4.1", "Open MPI 5.0"})
          ? "with the MPI's own bits, wherever a probe recognises its order"
          : "only between two ranks, since this MPI's order of adding is not known; minima and maxima always";
  if (settings.reorder_sums) sums = "in Carpool's own order, as CARPOOL_REORDER_SUMS asks";
  row("real sums", sums);
  if (!skipped.empty()) row("skipped", formatted("{}", fmt::join(skipped, ", ")));
}

void print_settings() {
  fmt::print("\nSettings, with their defaults (* must be the same on all ranks)\n");
  for (const Setting& setting : setting_table()) {
    const char* now = std::getenv(setting.variable);
    fmt::print("  {}={}{}{}\n      {}\n", setting.variable, setting.default_text,
               setting.uniform_value != nullptr ? " *" : "",
               now != nullptr ? formatted("  (now {})", printable(now)) : "", setting.help);
  }
}

void print_info() {
  const SettingsReading reading = read_settings_from_environment();
  fmt::print("Carpool {}\n", kVersion);
  if (kBuiltForMpi.empty()) {
    fmt::print("  built for      no MPI\n");
  } else {
    fmt::print("  built for      {}\n  library        {}\n", kBuiltForMpi, library_path().string());
  }
  print_host(reading.settings);
  if (!kBuiltForMpi.empty()) print_served_calls(reading.settings);
  print_settings();
  for (const std::string& warning : reading.warnings) warn(warning);
  checked_settings_from_environment();
}

}  // namespace

void add_info_command(CLI::App& app) {
  app.add_subcommand("info",
                     "Show the MPI that Carpool was built for, what this host allows, and the settings")
      ->callback(print_info);
}

}  // namespace carpool::tool
