// The files that a job may write: all under the working directory, and those that its command names.
#pragma once

#include "common/non_movable.h"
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

// Copies the job's files before the first run, and puts back those that the runs overwrite or remove.
//
// Nothing is ever lost, since another process may have made a change: what is replaced is kept, and a file
// that only grew, such as another job's log, is left alone.
class SavedFiles : NonMovable {
 public:
  // Throws Error if there is too much, or it cannot be copied.
  explicit SavedFiles(const JobCommand& command);
  // Puts them back, and says so on standard error.
  ~SavedFiles();

 private:
  enum class Change : std::uint8_t { none, grown, replaced };

  std::filesystem::path path_in(const char* part, const std::filesystem::path& path) const;
  Change change_of(const std::filesystem::path& path) const;
  void put_back(const std::filesystem::path& path, const FileState& state) const;
  void put_all_back() const;

  JobFiles files_;
  std::filesystem::path folder_;  // Empty if there is nothing to save.
};

}  // namespace carpool::tool
