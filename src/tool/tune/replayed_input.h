// Gives every run the standard input that the tool was given.
#pragma once

#include <sys/types.h>

#include "common/sys/file_descriptor.h"

namespace carpool::tool {

class ReplayedInput {
 public:
  // Reads a pipe to its end. Throws Error if it has none.
  ReplayedInput();

  // At the start of the input, or -1 if there is none.
  int rewound() const;

 private:
  FileDescriptor file_;
  off_t start_ = 0;
};

}  // namespace carpool::tool
