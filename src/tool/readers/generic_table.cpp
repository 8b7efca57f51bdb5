#include "tool/readers/generic_table.h"

#include <cmath>
#include <set>

#include "common/text.h"
#include "tool/readers/operations.h"

namespace carpool::tool {
namespace {

using Role = GenericColumn::Role;

// Rows that belong to one run, or to its repeats.
struct RowGroup {
  std::string label;
  JobSize job;
  std::vector<std::pair<std::uint64_t, const GenericTable::Line*>> lines{};  // With their values on the axis.
};

class TableConverter {
 public:
  TableConverter(GenericTable table, std::optional<MeasureUnit> unit, ResultBuilder& builder)
      : table_(std::move(table)), given_unit_(unit), builder_(builder) {}

  void run() {
    sort_columns();
    find_decimal_mark();
    choose_axis();
    for (const RowGroup& group : groups()) {
      for (const RowGroup& repeat : repeats_of(group)) {
        builder_.begin_run();
        for (const std::size_t column : values_) add_table(repeat, column);
      }
    }
  }

 private:
  std::optional<std::size_t> column_of(Role role) const {
    const std::size_t column =
        std::ranges::find(table_.columns, role, &GenericColumn::role) - table_.columns.begin();
    return column < table_.columns.size() ? std::optional(column) : std::nullopt;
  }

  std::size_t distinct_in(std::size_t column) const {
    std::set<std::string_view> cells;
    for (const GenericTable::Line& line : table_.lines) cells.insert(line.cells[column]);
    return cells.size();
  }

  // The unit in a cell may be the only thing that says what the column holds.
  bool has_figures(std::size_t index) {
    GenericColumn& column = table_.columns[index];
    std::size_t figures = 0;
    std::size_t words = 0;
    for (const GenericTable::Line& line : table_.lines) {
      const std::optional<Quantity> quantity = Quantity::in(line.cells[index]);
      (quantity ? figures : words) += line.cells[index].empty() ? 0 : 1;
      if (!quantity || !quantity->unit || column.role != Role::unnamed) continue;
      column.role = std::array{Role::ignored, Role::time, Role::bandwidth}.at(
          static_cast<std::size_t>(quantity->unit->dimension));
    }
    return figures > 0 && (figures >= words || column.role != Role::unnamed);
  }

  void sort_columns() {
    for (std::size_t column = 0; column < table_.columns.size(); ++column) {
      const Role& role = table_.columns[column].role;
      if (role <= Role::layout || role == Role::ignored) continue;
      const bool is_numeric = has_figures(column);
      if (is_numeric && role != Role::ignored) values_.push_back(column);
      if (!is_numeric && role == Role::unnamed) labels_.push_back(column);
      if (!is_numeric && role != Role::unnamed)
        assume(formatted("its column '{}' has no figures.", table_.columns[column].name));
    }
    const auto count = [this](const auto& is_one) {
      return std::ranges::count_if(values_,
                                   [&](std::size_t column) { return is_one(table_.columns[column]); });
    };
    has_spread_ =
        count([](const auto& column) { return column.is_mean && column.role != Role::bandwidth; }) == 1;
    if (count(std::mem_fn(&GenericColumn::is_mean)) > 0)
      std::erase_if(values_, [this](std::size_t column) { return table_.columns[column].is_extreme; });
    if (count(std::mem_fn(&GenericColumn::is_measure)) > 0)
      std::erase_if(values_, [this](auto column) { return is_left_out_as_unnamed(table_.columns[column]); });
    if (values_.empty())
      throw AmbiguousText(
          formatted("the table of line {} has no column of times or bandwidths", table_.line));
  }

  bool is_left_out_as_unnamed(const GenericColumn& column) {
    if (column.role == Role::unnamed)
      assume(formatted("its column '{}' names no time or bandwidth, and is left out.", column.name));
    return column.role == Role::unnamed;
  }

  void find_decimal_mark() {
    std::map<char, std::string> shown;
    std::string doubtful;
    for (const GenericTable::Line& line : table_.lines) {
      for (const std::size_t column : values_) {
        const std::optional<Quantity> quantity = Quantity::in(line.cells[column]);
        if (!quantity) continue;
        const auto where = [&] {
          return formatted("{} in line {}", quoted_briefly(line.cells[column]), line.number);
        };
        const std::optional<char> mark = quantity->decimal_mark();
        if (mark && !shown.contains(*mark)) shown.emplace(*mark, where());
        // Semicolons are a sign of decimal commas.
        const bool is_doubtful =
            has(quantity->digits, ",") || (table_.separator == ';' && has(quantity->digits, "."));
        if (!mark && doubtful.empty() && is_doubtful && quantity->number('.') && quantity->number(','))
          doubtful = where();
      }
    }
    if (shown.size() == 2)
      throw AmbiguousText(
          formatted("{} has a decimal comma, but {} a decimal point", shown[','], shown['.']));
    if (shown.empty() && !doubtful.empty())
      throw AmbiguousText(formatted("{} may have a decimal mark or a thousands separator", doubtful));
    if (!shown.empty()) mark_ = shown.begin()->first;
  }

  void choose_axis() {
    std::vector<std::size_t> axes;
    for (const Role role : {Role::size, Role::ranks, Role::layout, Role::nodes})
      append(axes, column_of(role));
    const auto varying = std::ranges::find_if(axes, [this](auto column) { return distinct_in(column) > 1; });
    axis_ = varying != axes.end() ? *varying : axes.at(0);
    if (table_.columns[axis_].role == Role::nodes && !column_of(Role::ppn))
      assume("its rows are counted in nodes, as if each had one rank.");
  }

  // Sizes and counts are whole, so a separator in them parts thousands unless a unit follows.
  std::optional<std::uint64_t> whole(std::string_view cell, const GenericColumn& column) {
    const std::optional<Quantity> quantity = Quantity::in(cell);
    if (!quantity) return std::nullopt;
    const std::optional<MeasureUnit> unit = quantity->unit ? quantity->unit : column.unit;
    if (unit && unit->dimension != Dimension::bytes) return std::nullopt;
    if (unit && unit->is_doubtful) assume("KB, MB and GB in its sizes are powers of 1,024.");
    if (!unit && column.role == Role::size && column.counts_elements)
      assume("its sizes are taken as bytes, though they count elements.");
    const double factor = unit ? unit->factor : 1;
    for (const char mark : {quantity->decimal_mark().value_or(mark_), mark_ == '.' ? ',' : '.'}) {
      const double number = quantity->number(mark).value_or(-1) * factor;
      const bool is_whole = factor > 1 || number == std::floor(number);
      if (number >= 0 && number <= 1e18 && is_whole) return static_cast<std::uint64_t>(std::llround(number));
    }
    return std::nullopt;
  }

  JobSize job_in(const GenericTable::Line& line) {
    const auto count = [](std::optional<std::uint64_t> number) {
      return number <= JobSize::kMost ? number.value_or(0) : 0;
    };
    const auto count_in = [&](Role role) { return count(whole_in(line, role)); };
    JobSize job{count_in(Role::ranks), count_in(Role::nodes), count_in(Role::ppn)};
    if (const std::optional<std::size_t> column = column_of(Role::layout)) {
      std::string cell = line.cells[*column];
      std::erase(cell, ',');
      job = {0, count_after(cell, ""), std::max(count_after(cell, "x"), count_after(cell, "\u00d7"))};
    }
    return job.completed();
  }

  std::optional<std::uint64_t> whole_in(const GenericTable::Line& line, Role role) {
    const std::optional<std::size_t> column = column_of(role);
    return column ? whole(line.cells[*column], table_.columns[*column]) : std::nullopt;
  }

  bool is_by_size() const { return table_.columns[axis_].role == Role::size; }

  std::optional<std::uint64_t> axis_value_of(const GenericTable::Line& line) {
    if (is_by_size()) return whole_in(line, Role::size);
    const JobSize job = job_in(line);
    const std::uint64_t ranks = job.ranks > 0 ? job.ranks : job.nodes;
    return ranks > 0 ? std::optional(ranks) : std::nullopt;
  }

  // Words set rows apart only where the axis repeats, and a remark in each row does so only as a last resort.
  std::vector<std::size_t> grouping_columns() const {
    if (distinct_in(axis_) == table_.lines.size()) {
      return filtered(labels_, [this](std::size_t column) {
        return distinct_in(column) <= 1 && !collective_named_in(table_.lines[0].cells[column]).empty();
      });
    }
    const auto columns = filtered(
        labels_, [this](std::size_t column) { return 2 * distinct_in(column) <= table_.lines.size(); });
    return columns.empty() ? labels_ : columns;
  }

  std::vector<RowGroup> groups() {
    const std::vector<std::size_t> columns = grouping_columns();
    std::vector<RowGroup> groups;
    std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, std::size_t> numbers;
    for (const GenericTable::Line& line : table_.lines) {
      const std::optional<std::uint64_t> x = axis_value_of(line);
      if (!x) {
        builder_.leave_out(line.number, line.cells[axis_],
                           is_by_size() ? "this is no size" : "this is no count");
        continue;
      }
      std::string label;
      for (const std::size_t column : columns) {
        if (!has(label, line.cells[column])) label += (label.empty() ? "" : ", ") + line.cells[column];
      }
      const JobSize job = is_by_size() ? job_in(line) : JobSize{};
      const auto [entry, is_new] = numbers.try_emplace({label, job.ranks, job.nodes}, groups.size());
      if (is_new) groups.push_back({label, job});
      groups[entry->second].lines.emplace_back(*x, &line);
    }
    return groups;
  }

  // Repeats stand one after another, or are sorted into each other.
  static std::vector<RowGroup> repeats_of(const RowGroup& group) {
    const bool is_sorted =
        std::ranges::is_sorted(group.lines, {}, [](const auto& line) { return line.first; });
    std::vector<RowGroup> repeats;
    std::map<std::uint64_t, std::size_t> seen;
    std::size_t repeat = 0;
    for (const auto& line : group.lines) {
      if (is_sorted) {
        repeat = seen[line.first]++;
      } else if (!seen.emplace(line.first, 0).second) {
        ++repeat;
        seen = {{line.first, 0}};
      }
      if (repeat == repeats.size()) repeats.push_back({group.label, group.job});
      repeats[repeat].lines.push_back(line);
    }
    return repeats;
  }

  MeasureUnit unit_of(const GenericColumn& column) {
    const auto suits = [&](const std::optional<MeasureUnit>& unit) {
      if (!unit || unit->dimension == Dimension::bytes) return false;
      return column.role == Role::unnamed ||
             (column.role == Role::bandwidth) == (unit->dimension == Dimension::bandwidth);
    };
    for (const auto& unit : {column.unit, given_unit_, unit_mentioned_in(table_.title)}) {
      if (suits(unit)) return *unit;
    }
    const bool is_bandwidth = column.role == Role::bandwidth ||
                              (column.role == Role::unnamed && has(lower_case(table_.title), "bandwidth"));
    const char* name = is_bandwidth ? "MB/s" : is_by_size() ? "microseconds" : "seconds";
    assume(formatted("it gives no unit, so {} are assumed. --unit says otherwise.", name));
    return *unit_named(name);
  }

  std::optional<std::pair<double, Dimension>> measure_in(const GenericTable::Line& line, std::size_t column) {
    const std::optional<Quantity> quantity = Quantity::in(line.cells[column]);
    const std::optional<double> number = quantity ? quantity->number(mark_) : std::nullopt;
    if (!number) return std::nullopt;
    const MeasureUnit unit = quantity->unit ? *quantity->unit : unit_of(table_.columns[column]);
    return std::pair(*number * unit.factor, unit.dimension);
  }

  double spread_in(const GenericTable::Line& line, Role role) {
    const std::optional<std::size_t> column = has_spread_ ? column_of(role) : std::nullopt;
    const auto measure = column ? measure_in(line, *column) : std::nullopt;
    return measure && measure->second == Dimension::time ? measure->first : 0;
  }

  ResultTable table_for(const RowGroup& group, const GenericColumn& column) const {
    ResultTable table{Tool::generic, group.lines.front().second->number};
    table.label = group.label;
    table.job = column.job.within(group.job);
    if (values_.size() > 1 && column.job == JobSize{})
      table.label += (table.label.empty() ? "" : ", ") + column.name;
    for (const std::string& text : {column.name, group.label, table_.title}) {
      if (table.operation.empty()) table.operation = collective_named_in(text);
    }
    table.uses_device = names_a_device(column.name);
    return table;
  }

  void add_table(const RowGroup& group, std::size_t column) {
    ResultTable* table = nullptr;
    for (const auto& [x, line] : group.lines) {
      const auto measure = measure_in(*line, column);
      if (measure && measure->second != Dimension::bytes && table == nullptr) {
        table = &builder_.add_table(table_for(group, table_.columns[column]));
        table->is_bandwidth = measure->second == Dimension::bandwidth;
      }
      if (table == nullptr || !measure ||
          measure->second != (table->is_bandwidth ? Dimension::bandwidth : Dimension::time)) {
        builder_.leave_out(line->number, line->cells[column],
                           formatted("'{}' has no figure there", table_.columns[column].name));
        continue;
      }
      ResultRow row{whole_in(*line, Role::size), is_by_size() ? std::nullopt : std::optional(x),
                    measure->first};
      if (!table->is_bandwidth) {
        row.slowest_rank = spread_in(*line, Role::slowest_rank);
        row.p50 = spread_in(*line, Role::p50);
        row.p99 = spread_in(*line, Role::p99);
      }
      builder_.add_row(*table, row);
    }
  }

  void assume(const std::string& assumption) {
    if (assumed_.insert(assumption).second)
      builder_.assume(formatted("the table of line {}: {}", table_.line, assumption));
  }

  GenericTable table_;
  std::optional<MeasureUnit> given_unit_;
  ResultBuilder& builder_;
  std::vector<std::size_t> values_;
  std::vector<std::size_t> labels_;
  std::size_t axis_ = 0;
  bool has_spread_ = false;
  char mark_ = '.';
  std::set<std::string> assumed_;
};

}  // namespace

void add_generic_table(GenericTable table, std::optional<MeasureUnit> unit, ResultBuilder& builder) {
  TableConverter(std::move(table), unit, builder).run();
}

}  // namespace carpool::tool
