// The words of one mpiexec, mpirun or srun command.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "tool/readers/results.h"

namespace carpool::tool {

// `words` start with the launcher. It may also be salloc, or sbatch for a line of a batch script.
PastedCommand read_launch_line(std::span<const std::string> words);

}  // namespace carpool::tool
