// The MPIs, launchers and environment variables that Carpool knows by name.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace carpool {

enum class MpiFamily : std::uint8_t {
  openmpi4,
  openmpi5,
  mpich,
  cray_mpich,
  intel_mpi,
  mvapich,
  // Pasted text may tell no version, or nothing at all. There, `mpich` stands for its relatives too.
  open_mpi,
  unknown,
};

// Of those that a user can choose.
constexpr auto kMpiFamilyNames =
    std::to_array<std::string_view>({"openmpi4", "openmpi5", "mpich", "cray-mpich", "intel-mpi", "mvapich"});

// The family that a path or a label mentions.
MpiFamily mpi_named_in(std::string_view text);

struct Launcher {
  std::string_view name;
  bool starts_ranks;  // The others only allocate nodes.
  bool is_slurm;
  bool is_parent_of_ranks;  // So the recorder may find it among a rank's ancestors.
  std::string_view search_text;
};

// The launcher in a word such as /usr/bin/mpirun.openmpi. Its name is empty if there is none.
Launcher launcher_in(std::string_view word);
// A quick test for each line of a long log. It may be true in error.
bool may_name_launcher(std::string_view text);
// By the name that the kernel shows for a process.
bool is_launcher_process(std::string_view name);

enum class VariableOwner : std::uint8_t { none, open_mpi, mpich, library, gpu_runtime };
VariableOwner owner_of_variable(std::string_view name);

// Whether the recorder may store it, as a setting of an MPI or of a library beneath one.
bool is_recorded_mpi_variable(std::string_view name);
// Whether it counts as a setting in a command line that is pasted or tuned.
bool is_command_line_variable(std::string_view name);
// Whether a report should ignore it, since the user did not set it.
bool is_set_by_launchers(std::string_view name);

}  // namespace carpool
