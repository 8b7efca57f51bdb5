// The files that a job may write: all under the working directory, and those that its command names.
#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "tool/tune/job_command.h"

namespace carpool::tool {

struct FileState {
  std::uintmax_t bytes = 0;
  std::filesystem::file_time_type changed{};

  bool operator==(const FileState&) const = default;
};

// By their real paths, which are relative for those under the working directory.
using JobFiles = std::map<std::filesystem::path, FileState>;

// Listing more would take longer than a run. Nothing is given then.
constexpr std::size_t kMostJobFiles = 50'000;
// Without hidden folders, files that cannot be written, and this process's own output.
std::optional<JobFiles> list_job_files(const JobCommand& command);

// File times are coarse, so a file that is written again at once could seem unchanged. This waits that out.
void wait_for_later_file_time(const JobFiles& files);

}  // namespace carpool::tool
