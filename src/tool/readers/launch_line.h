// The words of one mpiexec, mpirun or srun command.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tool/readers/result_table.h"

namespace carpool::tool {

// The name in a word such as /usr/bin/mpirun.openmpi, or nothing if it is no launcher.
std::string_view launcher_in(std::string_view word);
// Of an MPI, or of a library under it.
bool is_an_mpi_variable(std::string_view name);

// `words` start with the launcher. It may also be salloc, or sbatch for a line of a batch script.
PastedCommand read_launch_line(std::span<const std::string> words);

}  // namespace carpool::tool
