// Copies the job's files before the first run, and puts back those that the runs overwrite or remove.
//
// Nothing is ever lost, since another process may have made a change: what is replaced is kept, and a file
// that only grew, such as another job's log, is left alone.
#pragma once

#include "common/non_movable.h"
#include "tool/tune/job_files.h"

namespace carpool::tool {

class SavedFiles : NonMovable {
 public:
  // Throws Error if there is too much, or it cannot be copied.
  explicit SavedFiles(const JobCommand& command);
  // Puts them back, and says so on standard error.
  ~SavedFiles();

 private:
  enum class Change : std::uint8_t { none, grown, replaced };

  std::filesystem::path place_in(const char* part, const std::filesystem::path& path) const;
  Change change_of(const std::filesystem::path& path) const;
  void put_back(const std::filesystem::path& path, const FileState& state) const;
  void put_all_back() const;

  JobFiles files_;
  std::filesystem::path folder_;  // Empty if there is nothing to save.
};

}  // namespace carpool::tool
