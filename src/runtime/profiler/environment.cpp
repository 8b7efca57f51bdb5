#include "runtime/profiler/environment.h"

#include <unistd.h>

#include <cstdlib>
#include <set>

#include "common/format.h"
#include "common/known_settings.h"
#include "common/mpi_catalog.h"
#include "common/sys/ancestors.h"
#include "common/sys/small_file.h"
#include "common/text.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kMostSettings = 96;
constexpr std::size_t kLongestSetting = 256;

void add_if_setting(Facts& settings, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  const std::string_view name = entry.substr(0, equals);
  if (equals < kLongestSetting && is_recorded_setting(name) && settings.size() < kMostSettings)
    settings.emplace(name, shown_value(name, entry.substr(equals + 1, kLongestSetting - equals)));
}

}  // namespace

Facts settings_in_environment() {
  Facts settings;
  for (char** entry = environ; *entry != nullptr; ++entry) add_if_setting(settings, *entry);
  return settings;
}

std::string settings_left_behind(const Facts& seen) {
  // Up to and with the nearest launcher. What is above it may have unset a variable on purpose.
  for (const pid_t process : ancestors()) {
    const std::string name = read_small_file(formatted("/proc/{}/comm", process));
    if (!is_launcher_process(name)) continue;
    const std::string environment = read_small_file(formatted("/proc/{}/environ", process));
    Facts above;
    for (const std::string_view entry : split(environment, '\0')) add_if_setting(above, entry);
    std::set<std::string> names;
    for (const auto& [variable, value] : above) {
      if (!seen.contains(variable) && seen.size() < kMostSettings) names.insert(variable);
    }
    return formatted("{}", fmt::join(names, " "));
  }
  return "";
}

// A launcher that runs under Slurm has Slurm's variables too, so Slurm comes last.
std::string launcher_name() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  const auto value_of = [&](const char* name) { return std::string(is_set(name) ? std::getenv(name) : ""); };
  if (is_set("OMPI_COMM_WORLD_SIZE")) return "openmpi";
  // Slurm's cray_shasta plugin sets PALS's variables too, with its job and step as the application's id.
  if (is_set("PALS_RANKID") &&
      value_of("PALS_APID") != value_of("SLURM_JOB_ID") + "." + value_of("SLURM_STEP_ID"))
    return "pals";
  if (is_set("MPI_LOCALRANKID")) return "hydra";
  return is_set("SLURM_STEP_ID") ? "srun" : "";
}

}  // namespace carpool::runtime
