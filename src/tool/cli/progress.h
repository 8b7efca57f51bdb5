#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <string>

namespace carpool::tool {

// On standard error, and only for work that is long enough: one line that changes, or a few lines in a log.
class ProgressLine {
 public:
  ProgressLine(std::string task, std::size_t total) : task_(std::move(task)), total_(total) {}

  void show(std::size_t done) {
    constexpr std::size_t kLongTask = 1000;
    const std::size_t stage = done * (is_terminal_ ? 100 : 4) / total_;
    if (total_ < kLongTask || stage == std::exchange(stage_, stage)) return;
    fmt::print(stderr, "carpool: {}: {} of {}{}", task_, done, total_,
               is_terminal_ && done < total_ ? '\r' : '\n');
  }

 private:
  std::string task_;
  std::size_t total_;
  std::size_t stage_ = 0;
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace carpool::tool
