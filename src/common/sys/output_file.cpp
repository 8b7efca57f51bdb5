#include "common/sys/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <fstream>
#include <optional>
#include <random>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/file_descriptor.h"
#include "common/text.h"
#include "common/units.h"

namespace carpool {
namespace {

// Writers hand over whole pages or slots, so it needs no buffer.
class DescriptorStreamBuffer final : public std::streambuf {
 public:
  explicit DescriptorStreamBuffer(int descriptor) : descriptor_(descriptor) {}

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    for (std::streamsize done = 0; done < count;) {
      const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_, bytes + done, count - done));
      if (written <= 0) throw Error(describe_errno());
      done += written;
    }
    return count;
  }
  int_type overflow(int_type letter) override {
    const char byte = traits_type::to_char_type(letter);
    xsputn(&byte, 1);
    return letter;
  }

  int descriptor_;
};

void write_to_descriptor(int descriptor, const std::function<void(std::ostream&)>& write) {
  DescriptorStreamBuffer buffer(descriptor);
  std::ostream out(&buffer);
  out.exceptions(std::ios::badbit);
  write(out);
}

// The kernel follows the links here, and so applies its own rules against those of other users.
std::optional<struct stat> status_of_output(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) return status;
  if (errno != ENOENT) throw Error(describe_errno());
  if (lstat(path.c_str(), &status) == 0) throw Error("it is a link to nothing");
  return std::nullopt;
}

// The descriptor that already leads to this file, as after `> FILE` or `3> FILE` in a shell.
std::optional<int> redirection_to(const std::filesystem::path& path, const struct stat& file) {
  std::vector<int> descriptors{STDOUT_FILENO, STDERR_FILENO};
  if (path.parent_path() == "/dev/fd" || path.parent_path() == "/proc/self/fd")
    descriptors = {static_cast<int>(parse_count(path.filename().native()))};
  for (const int descriptor : descriptors) {
    struct stat open {};
    if (fstat(descriptor, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino)
      return descriptor;
  }
  return std::nullopt;
}

void check_format(const std::filesystem::path& path, const std::optional<struct stat>& status,
                  const OutputFormat& format) {
  if (!status || !S_ISREG(status->st_mode) || redirection_to(path, *status)) return;
  if (access(path.c_str(), W_OK) != 0) throw Error(describe_errno());
  std::string start(64 * kKiB, '\0');
  start.resize(static_cast<std::size_t>(std::ifstream(path).read(start.data(), std::ssize(start)).gcount()));
  if (status->st_size > 0 && !format.is_start(start))
    throw Error(formatted("it exists, and is not {}; remove it, or name another file", format.name));
}

void replace_atomically(const std::filesystem::path& path, const std::optional<struct stat>& earlier,
                        const OutputFormat& format, const std::function<void(std::ostream&)>& write) {
  std::random_device random;
  const std::filesystem::path temporary =
      path.parent_path() / formatted(".carpool-{:08x}{:08x}.part", random(), random());
  const mode_t mode = earlier || format.is_private ? 0600 : 0666;
  const FileDescriptor file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) throw Error(describe_errno());
  try {
    write_to_descriptor(file.get(), write);
    if (earlier && !format.is_private) {
      // The group's rights must not pass to another group.
      const bool keeps_group = fchown(file.get(), static_cast<uid_t>(-1), earlier->st_gid) == 0;
      fchmod(file.get(), earlier->st_mode & (keeps_group ? 0777 : 0707));
    }
    // A network file system may tell of a full quota only now.
    if ((fsync(file.get()) != 0 && errno != EINVAL) || rename(temporary.c_str(), path.c_str()) != 0)
      throw Error(describe_errno());
  } catch (const std::exception&) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void check_output_file(const std::filesystem::path& path, const OutputFormat& format) {
  with_context("cannot write " + path.string(), [&] { check_format(path, status_of_output(path), format); });
}

void write_output_file(const std::filesystem::path& path, const OutputFormat& format,
                       const std::function<void(std::ostream&)>& write) {
  with_context("cannot write " + path.string(), [&] {
    const std::optional<struct stat> earlier = status_of_output(path);
    check_format(path, earlier, format);
    if (!earlier) return replace_atomically(path, earlier, format, write);
    const bool is_file = S_ISREG(earlier->st_mode);
    if (const std::optional<int> descriptor = redirection_to(path, *earlier)) {
      if (is_file && format.is_private) fchmod(*descriptor, 0600);
      return write_to_descriptor(*descriptor, write);
    }
    if (is_file) return replace_atomically(canonical(path), earlier, format, write);
    const FileDescriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream) throw Error(describe_errno());
    write_to_descriptor(stream.get(), write);
  });
}

void refuse_to_overwrite(const std::filesystem::path& input, const std::filesystem::path& output) {
  if (std::error_code absent; std::filesystem::equivalent(output, input, absent))
    throw Error(formatted("{} is one of the inputs; write to another file", output.string()));
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Error("cannot write to standard output: " + describe_errno());
}

}  // namespace carpool
