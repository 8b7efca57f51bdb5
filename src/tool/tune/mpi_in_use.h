// Which MPI a command runs on, found without running anything.
#pragma once

#include <array>
#include <set>

#include "common/back_ends.h"
#include "common/mpi_catalog.h"
#include "tool/tune/elf_file.h"
#include "tool/tune/job_command.h"

namespace carpool::tool {

using MpiVersion = std::array<int, 2>;
// The first two numbers in the text. Zero for one that it lacks.
MpiVersion version_in(std::string_view text);

struct MpiInUse {
  MpiFamily family{};
  std::string version{};  // Empty if it is not known.
  std::string evidence{};
  bool is_guess = false;
  // Of ucx, ofi, han and ucc, those that it has or may have.
  std::set<std::string> parts{};
  std::filesystem::path library{};  // Empty if it is not known.
  bool has_standard_abi = false;

  bool is_open_mpi() const { return family == MpiFamily::openmpi4 || family == MpiFamily::openmpi5; }
  std::string title() const;
  // As in back_ends.h.
  std::string interface() const;
};

// Nothing if it is not an MPI's main library.
std::optional<MpiInUse> mpi_of_library(const LinkedLibrary& library);

// By the libraries that are installed beside it. Nothing for srun, which starts any MPI.
std::optional<MpiInUse> mpi_of_launcher(const std::string& name, const Environment& environment);

// Throws Error if nothing tells.
MpiInUse find_mpi_in_use(const JobCommand& command, const Environment& environment,
                         std::optional<MpiFamily> named, std::span<const BackEnd> back_ends);

}  // namespace carpool::tool
