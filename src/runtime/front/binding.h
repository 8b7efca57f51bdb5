// Chooses the back end at the first MPI call, when the process has loaded its MPI at the latest.
#pragma once

namespace carpool::runtime {

struct Target {
  void* address;
  bool is_final;  // False if the process may yet load an MPI, or unload this function.
};

// The back end's function of this name, or else what the program would have called without Carpool.
Target target_of(const char* name);

}  // namespace carpool::runtime
