// What a run printed and wrote, and whether another run gave the same.
//
// Output holds times, process ids and the like, and the lines of ranks come in any order. So lines are
// grouped by their words, and only what all runs of the command itself agree on is asked of a candidate.
#pragma once

#include "tool/tune/job_files.h"

namespace carpool::tool {

class JobResults {
 public:
  // What counts of a line. A line or the name of a file is left out if nothing does.
  using Filter = std::function<std::string(std::string_view)>;

  void add_text(const std::string& source, std::string_view text, const Filter& filter);
  // Those that differ between the two lists.
  void add_files(const JobFiles& before, const JobFiles& after, const Filter& filter);

  // Forgets whatever the other run does not share.
  void keep_common_with(const JobResults& other);

  // What the other run lacks or has otherwise, as a clause. Lines that only it has do not count.
  std::optional<std::string> difference_in(const JobResults& other, bool compares_figures,
                                           const std::function<bool(std::string_view)>& is_excused) const;

  bool is_empty() const { return groups_.empty(); }

 private:
  struct Column {
    std::uint64_t hash = 0;  // Of its figures, in any order.
    bool is_result = false;  // It is no time, by its name or by its many digits.
    bool is_compared = true;
  };
  struct LineGroup {
    std::string example;
    std::optional<std::size_t> lines = 0;  // Nothing if that varies.
    std::vector<Column> columns{};
  };

  void add_line(const std::string& source, std::string_view line);
  void add_file(const std::filesystem::path& path, std::uintmax_t bytes, const Filter& filter);

  // By their source and their words. A file also has a group without words, which says that it was written.
  std::map<std::pair<std::string, std::string>, LineGroup> groups_;
};

}  // namespace carpool::tool
