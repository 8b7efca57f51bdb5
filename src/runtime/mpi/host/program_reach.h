// Which of the MPI's functions the program can ever call, by the symbols of its executable and of the
// libraries that this needs. One that can load more code can call any.
#pragma once

namespace carpool::runtime {

struct ProgramReach {
  // Calls in which the MPI may block, or which a program may repeat for ever, while no progress hook runs:
  // those on windows and files, and those that wait for other launches.
  bool has_hookless_calls = false;
  bool has_large_counts = false;
  bool has_nonblocking_collectives = false;

  static ProgramReach find();
  bool operator==(const ProgramReach&) const = default;
};

}  // namespace carpool::runtime
