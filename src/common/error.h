#pragma once

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>

namespace carpool {

// A failure whose message is one line that a user can act on.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Runs `work`, and puts `subject` before the message of an Error that it throws.
template <typename Work>
auto with_context(const std::string& subject, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(subject + ": " + error.what());
  }
}

inline std::string describe_errno(int code = errno) { return std::generic_category().message(code); }

// One write, so that the lines of many ranks do not interleave.
inline void warn(const std::string& message) { std::fputs(("carpool: " + message + "\n").c_str(), stderr); }

// For a warning that the end of the job may follow: a launcher then drops what it has not yet forwarded.
inline void let_warning_arrive() { std::this_thread::sleep_for(std::chrono::milliseconds(500)); }

// The exit status for bad usage and unreadable input.
constexpr int kUsageStatus = 2;

}  // namespace carpool
