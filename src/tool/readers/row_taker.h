// Takes the rows under a tool's header, among whatever else the job has printed.
#pragma once

#include <optional>
#include <vector>

#include "tool/readers/cells.h"
#include "tool/readers/harvest.h"

namespace carpool::tool {

struct ToolColumn {
  enum Role : std::uint8_t { other, size, value, slowest_rank, p50, p99, validation, wrong_count };

  Role role = other;
  double unit = 1;
};

class RowTaker {
 public:
  explicit RowTaker(Harvest& harvest) : harvest_(harvest) {}

  void open(ResultTable table, std::vector<ToolColumn> columns);
  // False for a line that is nothing like a row.
  bool take(const TextLine& line) { return table_ != nullptr && take(line, words_of_row(line.text)); }
  bool take(const TextLine& line, const Cells& cells);
  void close();

  ResultTable* table() const { return table_; }

  // Empty unless it starts with a number.
  static Cells words_of_row(std::string_view text);

 private:
  std::optional<ResultRow> parse(const Cells& cells) const;
  bool is_cut_off(const TextLine& line, const Cells& cells) const;
  bool continues_sizes(std::uint64_t size) const;
  bool take_end_of(const TextLine& line);
  bool find_place_for(const ResultRow& row, const TextLine& line);
  void note_failed_checks(const TextLine& line, const Cells& cells);

  Harvest& harvest_;
  ResultTable* table_ = nullptr;
  std::vector<ToolColumn> columns_;
  std::size_t last_line_ = 0;
  std::size_t last_decimals_ = 0;
  std::size_t misfits_ = 0;
};

}  // namespace carpool::tool
