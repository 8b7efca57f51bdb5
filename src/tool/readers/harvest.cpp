#include "tool/readers/harvest.h"

#include <algorithm>
#include <utility>

#include "common/error.h"
#include "common/format.h"
#include "tool/readers/cells.h"

namespace carpool::tool {
namespace {

constexpr std::size_t kMostLinesNamed = 10;

}  // namespace

Harvest::Harvest(Reading& reading, std::string source)
    : reading_(reading), source_(std::move(source)), first_table_(reading.tables.size()) {
  for (const ResultTable& table : reading.tables) rows_ += table.rows.size();
  if (!reading.tables.empty()) run_ = reading.tables.back().run + 1;
}

void Harvest::begin_run() {
  ++run_;
  job_ = std::exchange(coming_job_, {});
}

ResultTable& Harvest::add_table(ResultTable table) {
  if (reading_.tables.size() == kMostTables) throw Error(formatted("there are over {} tables", kMostTables));
  table.source = source_;
  table.run = run_;
  table.job = table.job.within(job_);
  return reading_.tables.emplace_back(std::move(table));
}

void Harvest::add_row(ResultTable& table, const ResultRow& row) {
  if (++rows_ > kMostRows) throw Error(formatted("there are over {} rows", kMostRows));
  table.rows.push_back(row);
}

void Harvest::drop_last_run() {
  while (last_table() != nullptr && last_table()->run == run_) reading_.tables.pop_back();
}

void Harvest::assume(const std::string& assumption) {
  const std::string placed = formatted("{}: {}", source_, assumption);
  if (std::find(reading_.assumptions.begin(), reading_.assumptions.end(), placed) ==
      reading_.assumptions.end())
    reading_.assumptions.push_back(placed);
}

void Harvest::leave_out(std::size_t line, std::string_view text, std::string_view why) {
  const bool is_named = left_out_ < kMostLinesNamed;
  leave_out(is_named ? formatted("line {} is left out, since {}: {}.", line, why, quoted_line(text)) : "");
}

void Harvest::leave_out(const std::string& explanation) {
  if (++left_out_ <= kMostLinesNamed) assume(explanation);
}

void Harvest::add_trouble(ResultTable& table, std::string trouble) {
  if (table.troubles.size() < kMostLinesNamed) table.troubles.push_back(std::move(trouble));
}

void Harvest::finish() {
  if (left_out_ > kMostLinesNamed)
    assume(formatted("{} more lines that look like rows are left out.", left_out_ - kMostLinesNamed));
}

}  // namespace carpool::tool
