#include "common/sys/checked_descriptor.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "common/sys/file_descriptor.h"

namespace carpool {

TEST(CheckedDescriptor, IsNeverAStandardStream) {
  const FileDescriptor input(dup(STDIN_FILENO));
  close(STDIN_FILENO);
  const CheckedDescriptor file("/dev/zero", O_RDWR);
  EXPECT_GT(file.get(), STDERR_FILENO);
  EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
  dup2(input.get(), STDIN_FILENO);
}

TEST(CheckedDescriptor, NeitherUsesNorClosesAFileThatHasTakenItsNumber) {
  const FileDescriptor other(open("/dev/null", O_RDWR | O_CLOEXEC));
  FileDescriptor replacement;
  {
    const CheckedDescriptor file("/dev/zero", O_RDWR);
    EXPECT_EQ(file.write_at(0, "a"), 1);
    replacement = FileDescriptor(dup2(other.get(), file.get()));
    EXPECT_EQ(file.write_at(0, "a"), -1);
  }
  EXPECT_EQ(write(replacement.get(), "a", 1), 1);
}

}  // namespace carpool
