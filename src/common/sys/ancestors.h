#pragma once

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "common/format.h"
#include "common/sys/small_file.h"

namespace carpool {

// This process's parent, its parent and so on, as far up as a launcher may be.
inline std::vector<pid_t> ancestors() {
  constexpr std::size_t kMostAncestors = 8;
  std::vector<pid_t> processes;
  for (pid_t process = getppid(); process > 1 && processes.size() < kMostAncestors;) {
    processes.push_back(process);
    const std::string status = read_small_file(formatted("/proc/{}/stat", process));
    const std::size_t name_end = status.rfind(')');
    process = name_end != std::string::npos ? std::atoi(&status[name_end + std::strlen(") S ")]) : 0;
  }
  return processes;
}

}  // namespace carpool
