#include "runtime/mpi/profile/settings_seen.h"

#include <unistd.h>

#include <cstdlib>
#include <set>

#include "common/format.h"
#include "common/known_settings.h"
#include "common/mpi_catalog.h"
#include "common/sys/small_file.h"
#include "common/text.h"
#include "runtime/mpi/host/library.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {
namespace {

constexpr std::size_t kMostSettings = 96;
constexpr std::size_t kLongestSetting = 256;
constexpr std::string_view kOpenMpiPrefix = "OMPI_MCA_";

void add_if_setting(Facts& settings, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  const std::string_view name = entry.substr(0, equals);
  if (equals < kLongestSetting && is_recorded_setting(name) && settings.size() < kMostSettings)
    settings.emplace(name, shown_value(name, entry.substr(equals + 1, kLongestSetting - equals)));
}

pid_t parent_of(pid_t process) {
  const std::string status = read_small_file(formatted("/proc/{}/stat", process));
  const std::size_t name_end = status.rfind(')');
  return name_end != std::string::npos ? std::atoi(&status[name_end + std::strlen(") S ")]) : 0;
}

// Open MPI forgets the variables of components that it has closed or not opened, so only those of a component
// that still has this one are judged.
bool is_unknown_to_open_mpi(const MpiLibrary& library, std::string_view name) {
  auto* find = reinterpret_cast<int (*)(const char*, int*)>(library.function("mca_base_var_find_by_name"));
  const auto knows = [find](const std::string& variable) {
    int index = 0;
    return find(variable.c_str(), &index) == 0;
  };
  if (find == nullptr || !name.starts_with(kOpenMpiPrefix)) return false;
  const std::string variable(name.substr(kOpenMpiPrefix.size()));
  for (const std::string component :
       {"btl_tcp_", "btl_vader_", "btl_sm_", "pml_ob1_", "pml_ucx_", "coll_tuned_"}) {
    if (variable.starts_with(component)) return knows(component + "major_version") && !knows(variable);
  }
  return false;
}

bool is_unknown_to_mpich(const std::string& name) {
  // MPICH takes second names for some of these, and does not list them.
  const bool may_be_alias =
      contains_any(name, {"CH3_", "NO_LOCAL", "NEMESIS_", "DEBUG", "PAIRWISE_NEW", "PORT", "IFACE", "UCC_",
                          "CLIQUES", "NAMEPUB", "MEM_CATEGORY", "INTERFACE"});
  if (!name.starts_with("MPIR_CVAR_") || may_be_alias) return false;
  int index = 0;
  int answer = mpi().T_cvar_get_index(name.c_str(), &index);
  // A second start would change the thread level of the program's own tool interface.
  if (int level = 0;
      answer == MPI_T_ERR_NOT_INITIALIZED && mpi().T_init_thread(MPI_THREAD_SINGLE, &level) == MPI_SUCCESS) {
    answer = mpi().T_cvar_get_index(name.c_str(), &index);
    mpi().T_finalize();
  }
  return answer == MPI_T_ERR_INVALID_NAME;
}

}  // namespace

Facts settings_in_environment() {
  Facts settings;
  for (char** entry = environ; *entry != nullptr; ++entry) add_if_setting(settings, *entry);
  return settings;
}

std::string settings_left_behind(const Facts& seen) {
  // Up to and with the nearest launcher. What is above it may have unset a variable on purpose.
  constexpr int kMostAncestors = 8;
  pid_t process = getppid();
  for (int step = 0; step < kMostAncestors && process > 1; ++step, process = parent_of(process)) {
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

std::string settings_unknown_to_mpi(const Facts& seen) {
  const MpiLibrary library = *MpiLibrary::find();
  const bool is_plain_mpich = library.version().starts_with("MPICH");
  std::set<std::string> names;
  for (const auto& [name, value] : seen) {
    if (kIsOpenMpi ? is_unknown_to_open_mpi(library, name) : is_plain_mpich && is_unknown_to_mpich(name))
      names.insert(name);
  }
  return formatted("{}", fmt::join(names, " "));
}

}  // namespace carpool::runtime
