// Which MPI a program or the benchmark gets, found without running anything.
#pragma once

#include <string>

#include "tool/tune/mpi_in_use.h"

namespace carpool::tool {

struct ProgramsMpi {
  std::optional<MpiInUse> mpi{};
  const BackEnd* back_end = nullptr;
  std::string why;  // A sentence.
};

// `name` is a program, or a library such as the MPI's own. Throws Error if there is no such file.
ProgramsMpi find_programs_mpi(const std::string& name);

// That of the launcher which started this process, or else the first that the environment offers.
// Throws Error if there is none with a back end.
std::filesystem::path find_mpi_for_benchmark();

}  // namespace carpool::tool
