#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/error.h"

namespace carpool::tool {

// A program that could not be started, with the status that a shell would give.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& message, int status) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// Found from this executable, so that the prefix can be moved.
std::filesystem::path library_path();
std::filesystem::path bench_path();

// Replaces this process with the command, with libcarpool.so preloaded.
[[noreturn]] void launch_with_carpool(std::vector<std::string> command);

}  // namespace carpool::tool
