#include "tool/tune/job_files.h"

#include <deque>
#include <fstream>
#include <set>
#include <thread>

#include "common/error.h"
#include "common/format.h"
#include "common/quoting.h"
#include "common/units.h"
#include "tool/findings/phrases.h"
#include "tool/tune/elf_file.h"

namespace carpool::tool {
namespace {

namespace fs = std::filesystem;

// Results often go through a link to a larger disk, so links are followed. False if there is too much.
bool walk_files(const fs::path& top, const std::function<void(const fs::path&)>& visit) {
  std::set<fs::path> seen{top};
  std::size_t entries = 0;
  for (std::deque<fs::path> folders{top}; !folders.empty(); folders.pop_front()) {
    std::error_code gone;
    for (fs::directory_iterator entry(folders.front(), gone), end; entry != end; entry.increment(gone)) {
      if (++entries > kMostJobFiles) return false;
      const fs::path path = entry->is_symlink(gone) ? canonical(entry->path(), gone) : entry->path();
      if (entry->is_regular_file(gone)) visit(path);
      const bool is_hidden = entry->path().filename().native().starts_with('.');
      if (entry->is_directory(gone) && !is_hidden && seen.insert(path).second) folders.push_back(path);
    }
  }
  return true;
}

// Some seconds of copying, and a small part of most quotas.
constexpr std::uintmax_t kMostSavedBytes = 2 * kGiB;

[[noreturn]] void refuse_to_run(const std::string& cause) {
  throw Error(
      formatted("the runs may overwrite the files here, and {}. Tune in a folder with only the job's files, "
                "or give --overwrite",
                cause));
}

// Beside the files if possible, since a job's temporary directory goes when the job is killed.
fs::path make_folder_for_copies() {
  for (const fs::path& parent : {fs::path(), fs::temp_directory_path()}) {
    std::string pattern = parent / ".carpool-tune-XXXXXX";
    if (mkdtemp(pattern.data()) != nullptr) return pattern;
  }
  refuse_to_run("no folder can be made for copies: " + describe_errno());
}

void copy_with_folders(const fs::path& from, const fs::path& to) {
  if (to.has_parent_path()) create_directories(to.parent_path());
  copy_file(from, to, fs::copy_options::overwrite_existing);
}

bool is_start_of(const fs::path& copy, const fs::path& path) {
  std::ifstream one(copy, std::ios::binary);
  std::ifstream other(path, std::ios::binary);
  std::string piece(64 * kKiB, '\0');
  std::string other_piece = piece;
  while (one.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    if (!other.read(other_piece.data(), one.gcount()) ||
        !std::equal(piece.begin(), piece.begin() + one.gcount(), other_piece.begin()))
      return false;
  }
  return true;
}

}  // namespace

std::optional<JobFiles> list_job_files(const JobCommand& command) {
  const fs::path here = fs::current_path();
  std::error_code closed;
  const std::set own_output{fs::read_symlink("/proc/self/fd/1", closed),
                            fs::read_symlink("/proc/self/fd/2", closed)};
  JobFiles files;
  const auto add_file = [&](const fs::path& real) {
    std::error_code gone;
    const FileState state{file_size(real, gone), last_write_time(real, gone)};
    if (gone || access(real.c_str(), W_OK) != 0 || own_output.contains(real)) return;
    const fs::path relative = real.lexically_relative(here);
    files[*relative.begin() == ".." ? real : relative] = state;
  };
  if (!walk_files(here, add_file)) return std::nullopt;
  for (const std::string& token : command.tokens()) {
    // As in --output=FILE and >FILE.
    std::error_code absent;
    const auto path = fs::canonical(token.substr(token.find_last_of("=>") + 1), absent);
    if (is_regular_file(path, absent)) add_file(path);
  }
  return files;
}

void wait_for_later_file_time(const JobFiles& files) {
  using namespace std::chrono_literals;
  const auto now = fs::file_time_type::clock::now();
  std::chrono::nanoseconds wait = 0s;
  for (const auto& [path, state] : files) {
    // Lustre keeps whole seconds, and the kernel's clock for files may tick only every 10 ms.
    const std::chrono::nanoseconds tick = state.changed.time_since_epoch() % 1s == 0s ? 1010ms : 20ms;
    if (state.changed <= now) wait = std::max<std::chrono::nanoseconds>(wait, state.changed + tick - now);
  }
  std::this_thread::sleep_for(wait);
}

SavedFiles::SavedFiles(const JobCommand& command) {
  std::optional<JobFiles> files = list_job_files(command);
  if (!files) refuse_to_run(formatted("over {} are too many to save", say_count(kMostJobFiles)));
  files_ = std::move(*files);
  // Programs and libraries are no job's output, and are often the most of a folder.
  std::erase_if(files_, [](const auto& file) {
    return access(file.first.c_str(), R_OK) != 0 || ElfFile::open(file.first);
  });
  std::uintmax_t bytes = 0;
  for (const auto& [path, state] : files_) bytes += state.bytes;
  if (bytes > kMostSavedBytes)
    refuse_to_run(formatted("{} are more than the {} that it saves", format_bytes(bytes),
                            format_bytes(kMostSavedBytes)));
  if (files_.empty()) return;
  folder_ = make_folder_for_copies();
  try {
    std::erase_if(files_, [&](const auto& file) {
      // Another process may have removed it meanwhile.
      if (!exists(file.first)) return true;
      copy_with_folders(file.first, path_in("before", file.first));
      return false;
    });
  } catch (const fs::filesystem_error& error) {
    std::error_code ignored;
    remove_all(folder_, ignored);
    refuse_to_run("they cannot be saved: " + error.code().message());
  }
  warn(formatted("until the search ends, {} holds a copy of {}", printable(folder_.native()),
                 counted(files_.size(), "file")));
}

SavedFiles::~SavedFiles() {
  try {
    if (!folder_.empty()) put_all_back();
  } catch (const std::exception& error) {
    warn(printable(formatted("not all files could be put back from {}: {}", folder_.native(), error.what())));
  }
}

fs::path SavedFiles::path_in(const char* part, const fs::path& path) const {
  return path.is_absolute() ? folder_ / formatted("{}-elsewhere", part) / path.relative_path()
                            : folder_ / part / path;
}

SavedFiles::Change SavedFiles::change_of(const fs::path& path) const {
  const fs::path copy = path_in("before", path);
  const std::uintmax_t bytes = file_size(copy);
  if (!is_regular_file(path) || !is_start_of(copy, path)) return Change::replaced;
  return file_size(path) > bytes ? Change::grown : Change::none;
}

void SavedFiles::put_back(const fs::path& path, const FileState& state) const {
  if (is_regular_file(path)) copy_with_folders(path, path_in("after", path));
  // A run may have made it a link, and the copy must not go to that link's target.
  if (is_symlink(path)) remove(path);
  copy_with_folders(path_in("before", path), path);
  std::error_code is_not_ours;
  last_write_time(path, state.changed, is_not_ours);
}

void SavedFiles::put_all_back() const {
  std::map<Change, std::vector<std::string>> names;
  std::exception_ptr failure;
  for (const auto& [path, state] : files_) {
    try {
      const Change change = change_of(path);
      if (change == Change::replaced) put_back(path, state);
      names[change].push_back(printable(path.native()));
    } catch (const fs::filesystem_error&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  remove_all(folder_ / "before");
  remove_all(folder_ / "before-elsewhere");
  std::error_code is_not_empty;
  const bool holds_versions = !remove(folder_, is_not_empty);
  if (names.contains(Change::replaced)) {
    warn(formatted("put back as before the search: {}{}", say_list(names[Change::replaced]),
                   holds_versions ? "; what the runs left is in " + printable(folder_.native()) : ""));
  }
  if (names.contains(Change::grown))
    warn("longer than before the search, and left so: " + say_list(names[Change::grown]));
}

}  // namespace carpool::tool
