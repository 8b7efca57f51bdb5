// `carpool bench`, as text and as JSON. Each operation gives a table for the MPI and one for Carpool.
#pragma once

#include <nlohmann/json.hpp>

#include "common/text.h"
#include "common/units.h"
#include "tool/readers/tool_reader.h"

namespace carpool::tool {

class BenchTables {
 public:
  struct Result {
    std::string operation;
    std::string pattern;
    std::uint64_t size;
    std::array<double, 2> seconds;
  };

  BenchTables(ResultBuilder& builder, JobSize job) : builder_(builder), job_(job) { builder.begin_run(); }

  void add(std::size_t line, const Result& result) {
    const std::string variant = result.pattern == "uniform" ? "" : result.pattern;
    const bool is_new =
        pair_[0] == nullptr || pair_[0]->operation != result.operation || pair_[0]->variant != variant;
    for (std::size_t side = 0; side < pair_.size(); ++side) {
      if (is_new) {
        pair_.at(side) = &builder_.add_table({.tool = Tool::bench,
                                              .line = line,
                                              .label = side == 0 ? "the MPI" : "Carpool",
                                              .operation = result.operation,
                                              .variant = variant,
                                              .job = job_});
      }
      builder_.add_row(*pair_.at(side), {.size = result.size, .value = result.seconds.at(side)});
    }
  }

  ResultTable* last() const { return pair_[0]; }

 private:
  ResultBuilder& builder_;
  JobSize job_;
  std::array<ResultTable*, 2> pair_{};
};

class BenchTextReader final : public ToolReader {
 public:
  using ToolReader::ToolReader;

  bool recognizes(std::string_view text) const override {
    return is_banner(text) || (text.starts_with("row ") && has(text, "pattern") && has(text, "Carpool"));
  }

  bool parse_line(const TextLine& line) override {
    if (is_banner(line.text)) close();
    if (recognizes(line.text)) {
      if (!tables_)
        tables_.emplace(builder_, JobSize{count_after(line.text, "bench"), count_after(line.text, " on")});
      return true;
    }
    if (!tables_ || !starts_with_digit(line.text)) return false;
    const Cells cells = words_in(line.text);
    if (!has(cells[0], "/") || cells.size() < 2) return false;
    done_ = count_after(cells[0], "");
    wanted_ = count_after(cells[0], "/");
    // The row's number, operation and pattern, and then three numbers with their units.
    const auto quantity = [&](std::size_t index, Dimension dimension) -> std::optional<double> {
      if (cells.size() < 10) return std::nullopt;
      const std::optional<double> figure = figure_in(cells[index]);
      const std::optional<MeasureUnit> unit = unit_named(cells[index + 1]);
      return figure && unit && unit->dimension == dimension ? std::optional(*figure * unit->factor)
                                                            : std::nullopt;
    };
    const auto size = quantity(3, Dimension::bytes);
    const auto mpi = quantity(5, Dimension::time);
    const auto carpool = quantity(7, Dimension::time);
    if (size && *size < 1e18 && mpi && carpool) {
      tables_->add(line.number, {std::string(cells[1]),
                                 std::string(cells[2]),
                                 static_cast<std::uint64_t>(*size),
                                 {*mpi, *carpool}});
    } else {
      builder_.leave_out(line.number, line.text, "it has no times");
    }
    return true;
  }

  void close() override {
    if (tables_ && tables_->last() != nullptr && done_ < wanted_)
      tables_->last()->add_diagnostic(formatted("It ends after row {} of {}.", done_, wanted_));
    tables_.reset();
    done_ = wanted_ = 0;
  }

 private:
  static bool is_banner(std::string_view text) {
    return text.starts_with("Carpool ") && has(text, " bench: ");
  }

  std::optional<BenchTables> tables_;
  std::uint64_t done_ = 0;
  std::uint64_t wanted_ = 0;
};

class BenchJsonReader final : public ToolReader {
 public:
  using ToolReader::ToolReader;

  // A brace alone could be any program's, so the object is known by its first key.
  bool recognizes(std::string_view text) const override {
    if (text.starts_with('{')) text = trimmed(text.substr(1));
    return text_.empty() && text.starts_with('"') &&
           starts_with_any(text, {R"("shared_cores")", R"("built_for")", R"("results")"});
  }

  bool parse_line(const TextLine& line) override {
    if (text_.empty()) {
      if (!recognizes(line.text)) return false;
      line_ = line.number;
      if (!line.text.starts_with('{')) text_ = "{";
      depth_ = std::ssize(text_);
    }
    text_ += line.text;
    depth_ += std::ranges::count(line.text, '{') - std::ranges::count(line.text, '}');
    if (depth_ <= 0 || text_.size() > 4 * kMiB) close();
    return true;
  }

  void close() override {
    const std::string text = std::exchange(text_, {});
    if (!has(text, "mpi_seconds")) return;
    try {
      read(nlohmann::json::parse(text));
    } catch (const nlohmann::json::exception&) {
      builder_.leave_out(line_, text, "the JSON that starts there is damaged or cut short");
    }
  }

 private:
  void read(const nlohmann::json& all) {
    const auto figure = [](const nlohmann::json& number) { return figure_in(number.dump()).value_or(0); };
    const auto count = [&](const char* key) {
      return count_after(all.value(key, nlohmann::json()).dump(), "");
    };
    std::vector<BenchTables::Result> results;
    for (const nlohmann::json& row : all.at("results")) {
      results.push_back(
          {row.at("operation"),
           row.value("pattern", "uniform"),
           static_cast<std::uint64_t>(figure(row.at("size").get<double>())),
           {figure(row.at("mpi_seconds").get<double>()), figure(row.at("carpool_seconds").get<double>())}});
    }
    // With both streams in one file, the same rows have just come as progress.
    const ResultTable* last = builder_.last_table();
    if (last != nullptr && last->tool == Tool::bench && last->line > last_json_line_ &&
        line_ <= last->line + last->rows.size() + 2)
      builder_.drop_last_run();
    last_json_line_ = line_;
    BenchTables tables(builder_, {count("ranks"), count("nodes")});
    for (const BenchTables::Result& result : results) tables.add(line_, result);
  }

  std::string text_;
  std::size_t line_ = 0;
  std::size_t last_json_line_ = 0;
  std::ptrdiff_t depth_ = 0;
};

}  // namespace carpool::tool
