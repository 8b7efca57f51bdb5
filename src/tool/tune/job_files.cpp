#include "tool/tune/job_files.h"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <set>
#include <thread>

namespace carpool::tool {
namespace {

class JobFileLister {
 public:
  void add_file(const std::filesystem::path& real) {
    std::error_code gone;
    const FileState state{file_size(real, gone), last_write_time(real, gone)};
    if (gone || access(real.c_str(), W_OK) != 0 || own_output_.contains(real)) return;
    const std::filesystem::path relative = real.lexically_relative(here_);
    files_[*relative.begin() == ".." ? real : relative] = state;
  }

  // Results often go through a link to a larger disk, so links are followed. False if there is too much.
  bool add_working_directory() {
    std::set<std::filesystem::path> seen{here_};
    std::size_t entries = 0;
    for (std::deque<std::filesystem::path> folders{here_}; !folders.empty(); folders.pop_front()) {
      std::error_code gone;
      for (std::filesystem::directory_iterator entry(folders.front(), gone), end; entry != end;
           entry.increment(gone)) {
        if (++entries > kMostJobFiles) return false;
        const std::filesystem::path path =
            entry->is_symlink(gone) ? canonical(entry->path(), gone) : entry->path();
        if (entry->is_regular_file(gone)) add_file(path);
        const bool is_hidden = entry->path().filename().native().starts_with('.');
        if (entry->is_directory(gone) && !is_hidden && seen.insert(path).second) folders.push_back(path);
      }
    }
    return true;
  }

  JobFiles take() { return std::move(files_); }

 private:
  static std::filesystem::path target_of(const char* link) {
    std::error_code closed;
    return std::filesystem::read_symlink(link, closed);
  }

  std::filesystem::path here_ = std::filesystem::current_path();
  std::set<std::filesystem::path> own_output_{target_of("/proc/self/fd/1"), target_of("/proc/self/fd/2")};
  JobFiles files_;
};

}  // namespace

std::optional<JobFiles> list_job_files(const JobCommand& command) {
  JobFileLister lister;
  if (!lister.add_working_directory()) return std::nullopt;
  for (const std::string& term : command.terms()) {
    // As in --output=FILE and >FILE.
    std::error_code absent;
    const auto path = std::filesystem::canonical(term.substr(term.find_last_of("=>") + 1), absent);
    if (is_regular_file(path, absent)) lister.add_file(path);
  }
  return lister.take();
}

void wait_for_later_file_time(const JobFiles& files) {
  using namespace std::chrono_literals;
  const auto now = std::filesystem::file_time_type::clock::now();
  std::chrono::nanoseconds wait = 0s;
  for (const auto& [path, state] : files) {
    // Lustre keeps whole seconds, and the kernel's clock for files may tick only every 10 ms.
    const std::chrono::nanoseconds tick = state.changed.time_since_epoch() % 1s == 0s ? 1010ms : 20ms;
    if (state.changed <= now) wait = std::max<std::chrono::nanoseconds>(wait, state.changed + tick - now);
  }
  std::this_thread::sleep_for(wait);
}

}  // namespace carpool::tool
