// Which settings cannot take effect, in a recorded run or a pasted command.
#pragma once

#include <map>

#include "tool/findings/finding.h"

namespace carpool::tool {

struct MpiEnvironment {
  std::map<std::string, std::string> settings;
  std::string mpi{};
  bool is_open_mpi = false;
  std::string layer{};                     // Open MPI's pml, if that is known.
  std::optional<std::string> libraries{};  // Those that are loaded, if that is known.
  std::string unknown_names{};             // That the MPI says it lacks, with spaces between.
  bool uses_windows = false;

  bool has_library(std::string_view name) const {
    return !libraries || libraries->find(name) != std::string::npos;
  }
  std::string value_of(const std::string& name) const {
    return settings.contains(name) ? settings.at(name) : "";
  }
};

Findings ineffective_settings_in(const MpiEnvironment& here);

// Sites and packages set these for every job, and nobody expects them to change its speed.
bool is_ignored_variable(std::string_view name, std::string_view value);

}  // namespace carpool::tool
