// NAS Parallel Benchmarks. A run is a table of one row.
#pragma once

#include "common/text.h"
#include "tool/readers/tool_reader.h"

namespace carpool::tool {

class NpbReader final : public ToolReader {
 public:
  using ToolReader::ToolReader;

  bool recognizes(std::string_view text) const override { return is_banner(text) || is_result(text); }

  bool parse_line(const TextLine& line) override {
    if (is_banner(line.text)) {
      const std::size_t end = line.text.rfind(" Benchmark");
      begin(line, words_in(line.text.substr(0, end)).back());
    } else if (is_result(line.text)) {
      if (table_ == nullptr || has_result_) begin(line, words_in(line.text).front());
      has_result_ = true;
    } else if (const std::size_t sign = line.text.find_first_of("=:"); sign != std::string_view::npos) {
      return table_ != nullptr && parse_field(line, sign);
    } else {
      return false;
    }
    return true;
  }

  void close() override {
    if (table_ != nullptr && seconds_) {
      const std::uint64_t ranks = table_->job.ranks;
      builder_.add_row(*table_,
                       {.ranks = ranks > 0 ? std::optional(ranks) : std::nullopt, .value = *seconds_});
    }
    table_ = nullptr;
    seconds_.reset();
    has_result_ = false;
  }

 private:
  static bool is_banner(std::string_view text) {
    return text.starts_with("NAS Parallel Benchmarks") && text.ends_with(" Benchmark");
  }
  static bool is_result(std::string_view text) {
    return text.ends_with(" Benchmark Completed.") || text.ends_with(" Benchmark Completed");
  }

  void begin(const TextLine& line, std::string_view name) {
    close();
    builder_.begin_run();
    table_ = &builder_.add_table(
        {.tool = Tool::npb, .line = line.number, .operation = lower_case(name), .rounding = 0.005});
  }

  bool parse_field(const TextLine& line, std::size_t sign) {
    const std::string key = formatted("{}", fmt::join(words_in(line.text.substr(0, sign)), " "));
    const std::string_view value = trimmed(line.text.substr(sign + 1));
    if (key == "Class") {
      table_->label = table_->variant = formatted("class {}", value.substr(0, 1));
    } else if (key == "Time in seconds" && has_result_ && !seconds_) {
      seconds_ = figure_in(value);
      if (!seconds_) builder_.leave_out(line.number, line.text, "its time is no number");
    } else if (starts_with_any(key,
                               {"Number of processes", "Total processes", "Active proc", "Compiled procs"})) {
      // Those that do the work come last.
      if (const std::uint64_t ranks = count_after(value, ""); ranks > 0)
        table_->job = JobSize{ranks}.completed();
    } else if (key == "Verification" && value.starts_with("UNSUCCESSFUL")) {
      table_->add_diagnostic(formatted("Its validation failed in line {}.", line.number));
    } else {
      return false;
    }
    return true;
  }

  ResultTable* table_ = nullptr;
  std::optional<double> seconds_;
  bool has_result_ = false;
};

}  // namespace carpool::tool
