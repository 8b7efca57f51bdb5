#include "tool/tune/replayed_input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>

#include "common/error.h"
#include "common/units.h"

namespace carpool::tool {
namespace {

// Under ssh and in CI, standard input is a pipe that stays open and empty.
constexpr int kMillisecondsToFirstInput = 1'000;
constexpr int kMillisecondsToMoreInput = 30'000;
// It is kept in memory.
constexpr std::size_t kMostInput = 256 * kMiB;

bool has_input_within(int milliseconds) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, milliseconds) > 0;
}

FileDescriptor copy_of_input() {
  FileDescriptor copy(memfd_create("input", MFD_CLOEXEC));
  std::array<char, 64 * kKiB> piece;
  for (std::size_t total = 0; total <= kMostInput && has_input_within(kMillisecondsToMoreInput);) {
    const ssize_t length = read(STDIN_FILENO, piece.data(), piece.size());
    if (length <= 0) return copy;
    if (write(copy.get(), piece.data(), length) != length)
      throw Error("cannot keep the standard input: " + describe_errno());
    total += length;
  }
  throw Error("every run needs the same standard input, but this pipe does not end; redirect it from a file");
}

}  // namespace

ReplayedInput::ReplayedInput() {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) return;
  if (S_ISREG(status.st_mode)) {
    file_ = FileDescriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    start_ = lseek(STDIN_FILENO, 0, SEEK_CUR);
  } else if (has_input_within(kMillisecondsToFirstInput)) {
    file_ = copy_of_input();
  } else {
    warn("standard input is silent, so the runs get none");
  }
}

int ReplayedInput::rewound() const {
  if (file_) lseek(file_.get(), start_, SEEK_SET);
  return file_.get();
}

}  // namespace carpool::tool
