// Where the readers of one file put what they find, within the limits.
#pragma once

#include <string>

#include "common/error.h"
#include "tool/readers/result_table.h"
#include "tool/readers/text_lines.h"

namespace carpool::tool {

// Over all files. A sweep of every IMB benchmark over twelve rank counts has 200 tables and 5,000 rows.
constexpr std::size_t kMostTables = 5'000;
constexpr std::size_t kMostRows = 200'000;

// The text has no table, or one that could be read in two ways.
class AmbiguousText : public Error {
 public:
  using Error::Error;
};

class Harvest {
 public:
  Harvest(Reading& reading, std::string source);

  // The tables that follow are from another launch.
  void begin_run();
  // What the MPI has printed about the job before the next run's banner.
  JobSize& coming_job() { return coming_job_; }

  // These throw Error at a limit. The table stays where it is.
  ResultTable& add_table(ResultTable table);
  void add_row(ResultTable& table, const ResultRow& row);
  void drop_last_run();

  ResultTable* last_table() {
    return reading_.tables.size() > first_table_ ? &reading_.tables.back() : nullptr;
  }

  void assume(const std::string& assumption);
  void leave_out(std::size_t line, std::string_view text, std::string_view why);
  void leave_out(const std::string& explanation);
  // The run is incomplete.
  static void add_trouble(ResultTable& table, std::string trouble);
  void finish();

 private:
  Reading& reading_;
  std::string source_;
  std::size_t first_table_;
  std::size_t rows_ = 0;
  std::size_t run_ = 0;
  std::size_t left_out_ = 0;
  JobSize coming_job_;
  JobSize job_;
};

class ToolReader {
 public:
  explicit ToolReader(Harvest& harvest) : harvest_(harvest) {}
  ToolReader(const ToolReader&) = delete;
  ToolReader& operator=(const ToolReader&) = delete;
  virtual ~ToolReader() = default;

  // Asked of every line. From one that it knows on, the reader gets the lines until another does.
  virtual bool knows(std::string_view text) const = 0;
  // False for a line that is not the tool's.
  virtual bool take(const TextLine& line) = 0;
  virtual void close() = 0;

 protected:
  Harvest& harvest() const { return harvest_; }

 private:
  Harvest& harvest_;
};

}  // namespace carpool::tool
