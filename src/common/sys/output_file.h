// What the commands write. All of these throw Error with the cause.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string_view>

namespace carpool {

struct OutputFormat {
  std::string_view name;                     // Such as "a page of Carpool's".
  bool (*is_start)(std::string_view start);  // Whether a file that starts so has this format.
  bool is_private = false;                   // Only its owner may read it.
};

// Throws unless the path is new, empty, a stream, or an earlier output of this format.
void check_output_file(const std::filesystem::path& path, const OutputFormat& format);

// After that check. An earlier output keeps its mode and the symbolic links to it, and stays as it was unless
// all is written.
void write_output_file(const std::filesystem::path& path, const OutputFormat& format,
                       const std::function<void(std::ostream&)>& write);

// Throws if the two are one file.
void refuse_to_overwrite(const std::filesystem::path& input, const std::filesystem::path& output);

// Throws if anything that was printed is lost, as on a full disk.
void flush_standard_output();

}  // namespace carpool
