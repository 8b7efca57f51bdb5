#pragma once

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "common/sys/checked_descriptor.h"

namespace carpool {

// For the files of /proc and /sys. Empty if it cannot be read.
inline std::string read_small_file(const std::filesystem::path& path) {
  constexpr std::size_t kChunk = 4096;
  const CheckedDescriptor file(path.c_str(), O_RDONLY);
  std::string content;
  for (ssize_t got = 1; got > 0;) {
    const std::size_t filled = content.size();
    content.resize(filled + kChunk);
    got = file.read(std::span(content).subspan(filled));
    content.resize(filled + static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  }
  return content;
}

// Empty, or cut short, if it cannot be read.
inline std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> paths;
  std::error_code cause;
  for (std::filesystem::directory_iterator entry(directory, cause), end; entry != end; entry.increment(cause))
    paths.push_back(entry->path());
  return paths;
}

}  // namespace carpool
