// Runs one command, and ends all that it started and nothing else.
//
// Ranks leave the launcher's process group, and outlive it when it is killed. So each run has a process of
// its own above it, to which the kernel hands every orphan: its descendants are exactly the run's.
#pragma once

#include <sys/types.h>

#include <csignal>

#include "common/non_movable.h"
#include "common/sys/file_descriptor.h"
#include "tool/tune/environment.h"

namespace carpool::tool {

double steady_seconds();

// Holds back Ctrl-C and the other signals that would end this process, until it is destroyed.
class HeldSignals : NonMovable {
 public:
  HeldSignals();
  ~HeldSignals();

  bool has_arrived() const;
  int descriptor() const { return arrivals_.get(); }

 private:
  sigset_t before_{};
  FileDescriptor arrivals_;
};

struct Invocation {
  std::vector<std::string> args;
  Environment environment;  // On top of this process's own.
};

struct Execution {
  double seconds = 0;
  bool was_ended = false;  // By us: at the time limit, or for a signal.
  std::string failure;     // Such as "exit status 1". Empty after a success.
  std::string output;      // The end of its standard output.
  std::string errors;      // And of its standard error.

  std::string printed() const { return output + '\n' + errors; }
};

// `input` becomes its standard input, or /dev/null if that is -1.
Execution execute(const Invocation& invocation, double limit_seconds, int input, const HeldSignals& signals);

// Gives every run the standard input that the tool was given.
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
