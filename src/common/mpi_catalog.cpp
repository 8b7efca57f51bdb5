#include "common/mpi_catalog.h"

#include <algorithm>

#include "common/units.h"

namespace carpool {
namespace {

constexpr auto kLaunchers = std::to_array<Launcher>({
    // name, starts ranks, Slurm's, parent of ranks, text to search for
    {"mpiexec", true, false, true, "mpiexec"},
    {"mpirun", true, false, true, "mpirun"},
    {"orterun", true, false, true, "run "},
    {"prterun", true, false, true, "run "},
    {"aprun", true, false, false, "run "},
    {"srun", true, true, true, "run "},
    {"salloc", false, true, false, "salloc "},
    {"sbatch", false, true, false, "sbatch "},
});

struct VariablePrefix {
  std::string_view prefix;
  VariableOwner owner;
  bool is_recorded;  // Profiles are shared, so think of secrets before setting this.
  bool is_read_in_commands;
};

constexpr auto kVariablePrefixes = std::to_array<VariablePrefix>({
    {"OMPI_MCA_", VariableOwner::open_mpi, true, true},
    {"MPICH_", VariableOwner::mpich, true, true},
    {"MPIR_CVAR_", VariableOwner::mpich, true, true},
    {"I_MPI_", VariableOwner::mpich, true, true},
    {"MV2_", VariableOwner::mpich, true, true},
    {"MVP_", VariableOwner::mpich, true, false},
    {"UCX_", VariableOwner::library, true, true},
    {"FI_", VariableOwner::library, true, true},
    {"UCC_", VariableOwner::library, true, false},
    {"PSM2_", VariableOwner::library, true, false},
    {"PSM3_", VariableOwner::library, true, false},
    {"HCOLL_", VariableOwner::library, true, false},
    {"NCCL_", VariableOwner::library, false, true},
    {"CARPOOL_", VariableOwner::library, false, true},  // Recorded by their full names only.
    {"LD_PRELOAD", VariableOwner::library, false, true},
    {"HSA_", VariableOwner::gpu_runtime, false, true},
    {"CUDA_VISIBLE", VariableOwner::gpu_runtime, false, true},
    {"HIP_VISIBLE", VariableOwner::gpu_runtime, false, true},
    {"ROCR_VISIBLE", VariableOwner::gpu_runtime, false, true},
    {"ZE_AFFINITY", VariableOwner::gpu_runtime, false, true},
});

VariablePrefix prefix_of_variable(std::string_view name) {
  for (const VariablePrefix& row : kVariablePrefixes) {
    if (name.starts_with(row.prefix)) return row;
  }
  return {};
}

// What launchers tell their ranks about themselves. Some of it is a job's key.
bool is_launcher_internal(std::string_view name) {
  // clang-format off
  return starts_with_any(name, {
      "OMPI_MCA_orte_", "OMPI_MCA_ess", "OMPI_MCA_pmix", "OMPI_MCA_plm", "OMPI_MCA_prte", "OMPI_MCA_oob",
      "OMPI_MCA_initial_wdir", "OMPI_MCA_num_", "OMPI_MCA_PREFIXES", "OMPI_MCA_cpu_type",
      "OMPI_MCA_shmem_RUNTIME", "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_opal_precondition",
      "MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "MPICH_INTERFACE_HOSTNAME", "I_MPI_INFO_", "I_MPI_PIN_INFO",
      "I_MPI_HYDRA_UUID", "MV2_COMM_WORLD_", "FI_PSM2_UUID", "FI_PSM3_UUID", "FI_OPX_UUID", "PSM3_UUID"});
  // clang-format on
}

}  // namespace

MpiFamily mpi_named_in(std::string_view text) {
  const std::string lower = lower_case(text);
  if (contains_any(lower, {"openmpi", "open mpi", "open-mpi", "hpcx", "hpc-x"})) return MpiFamily::open_mpi;
  return contains_any(lower, {"mpich", "mvapich"}) ? MpiFamily::mpich : MpiFamily::unknown;
}

Launcher launcher_in(std::string_view word) {
  word.remove_prefix(word.rfind('/') + 1);
  for (const Launcher& launcher : kLaunchers) {
    if (launcher.name == word.substr(0, word.find('.'))) return launcher;
  }
  return {};
}

bool may_name_launcher(std::string_view text) {
  return std::any_of(kLaunchers.begin(), kLaunchers.end(), [&](const Launcher& launcher) {
    return text.find(launcher.search_text) != std::string_view::npos;
  });
}

bool is_launcher_process(std::string_view name) {
  return std::any_of(kLaunchers.begin(), kLaunchers.end(), [&](const Launcher& launcher) {
    return launcher.is_parent_of_ranks && name.starts_with(launcher.name);
  });
}

VariableOwner owner_of_variable(std::string_view name) { return prefix_of_variable(name).owner; }

bool is_recorded_mpi_variable(std::string_view name) {
  return prefix_of_variable(name).is_recorded && !is_launcher_internal(name);
}

bool is_command_line_variable(std::string_view name) { return prefix_of_variable(name).is_read_in_commands; }

// Slurm sets those of Hydra's and Open MPI's bootstrap in every job, and Intel's launcher the rest on each
// host.
bool is_set_by_launchers(std::string_view name) {
  return name == "I_MPI_PIN_DOM" ||
         starts_with_any(name, {"I_MPI_HYDRA_", "I_MPI_PMI", "OMPI_MCA_plm", "OMPI_MCA_ras", "I_MPI_INFO_",
                                "I_MPI_INTERNAL_", "I_MPI_RETURN_", "I_MPI_BIND_", "I_MPI_PIN_MAP",
                                "I_MPI_PIN_INFO", "I_MPI_PIN_UNIT", "I_MPI_PIN_AFFINITY_LIST",
                                "I_MPI_OFFLOAD_INFO_", "I_MPI_HAS_NUMA_CPU", "I_MPI_PROXY_"});
}

}  // namespace carpool
