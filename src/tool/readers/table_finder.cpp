#include <utility>

#include "tool/readers/generic_table.h"

namespace carpool::tool {
namespace {

constexpr std::size_t kLongestHeader = 4096;
constexpr std::size_t kMostCells = 2'000'000;

// Between blanks, a unit stays with its number.
CellTexts cells_of(char separator, std::string_view text) {
  if (separator != ' ') return cells_between(separator, text);
  CellTexts cells;
  for (const std::string_view word : words_in(text)) {
    if (!cells.empty() && is_digit(cells.back().back()) && !starts_with_digit(word) && unit_named(word)) {
      cells.back() += word;
    } else {
      cells.emplace_back(word);
    }
  }
  return cells;
}

// Names may have spaces in them, so the first way that gives as many as the row has cells wins.
CellTexts names_between_spaces(std::string_view header, std::size_t count) {
  std::string marked(header);
  for (std::size_t at = 0; (at = marked.find("  ", at)) != std::string::npos;)
    marked.replace(at, marked.find_first_not_of(' ', at) - at, "\t");
  const CellTexts wide = cells_between('\t', marked);
  return wide.size() == count ? wide : column_names_in(header);
}

// Empty cells at the end do not count.
bool make_fit(CellTexts& cells, std::size_t count, char separator) {
  while (cells.size() > count && cells.back().empty()) cells.pop_back();
  if (separator == '\t' && cells.size() < count) cells.resize(count);
  return cells.size() == count;
}

// Of a header that takes two lines.
bool add_second_row(CellTexts& names, std::string_view row, char separator) {
  CellTexts more = cells_of(separator, separator == '\t' ? row : uncommented(row));
  if (!make_fit(more, names.size(), separator)) return false;
  for (std::size_t column = 1; column < names.size(); ++column) {
    // A name over several columns is written once.
    if (names[column].empty() && !more[column].empty()) names[column] = names[column - 1];
  }
  for (std::size_t column = 0; column < names.size(); ++column) names[column] += " " + more[column];
  return true;
}

bool has_axis_value(const GenericTable& table, const CellTexts& cells) {
  for (std::size_t column = 0; column < std::min(cells.size(), table.columns.size()); ++column) {
    const GenericColumn& kind = table.columns[column];
    if (kind.is_axis() && (kind.role == GenericColumn::layout ? starts_with_digit(cells[column])
                                                              : Quantity::in(cells[column]).has_value()))
      return true;
  }
  return false;
}

bool is_only_a_rule(std::string_view text) {
  if (starts_with_digit(text)) return false;
  return text.find_first_not_of(" \t|-:=+,;\"#") == std::string_view::npos || text.starts_with("sep=");
}

// Most lines of a log fail this at their first letters.
bool may_be_a_row(std::string_view text, char separator) {
  if (separator == ' ') return starts_with_digit(text);
  for (std::size_t at = 0; at != std::string_view::npos; at = text.find(separator, at)) {
    at = text.find_first_not_of(std::array{separator, ' ', '"', '*', '`', '\0'}.data(), at);
    if (at != std::string_view::npos && is_digit(text[at])) return true;
  }
  return false;
}

// A line of a log may well speak of sizes, but seldom in a short cell with no figure.
bool may_be_a_header(std::string_view header, char separator) {
  constexpr std::size_t kLongestName = 48;
  if (header.size() > kLongestHeader) return false;
  if (separator == ' ') header = uncommented(header).substr(0, uncommented(header).find(' '));
  for (std::size_t start = 0, end = 0; start < header.size(); start = end + 1) {
    end = std::min(header.find(separator, start), header.size());
    const std::string_view name = header.substr(start, end - start);
    if (name.size() > kLongestName || std::ranges::any_of(name, is_digit) || has(name, "=")) continue;
    if (may_name_axis(name)) return true;
  }
  return false;
}

}  // namespace

std::optional<GenericTable> TableFinder::table_under(const Heading& heading, const Heading* units,
                                                     std::string_view row) {
  if (heading.text.empty()) return std::nullopt;
  GenericTable table{heading.line, heading.separator};
  if (!may_be_a_row(row, table.separator) || !may_be_a_header(heading.text, table.separator))
    return std::nullopt;
  CellTexts cells = cells_of(table.separator, row);
  const std::string_view header =
      heading.text.starts_with('#') && table.separator != '\t' ? uncommented(heading.text) : heading.text;
  CellTexts names = table.separator == ' ' ? names_between_spaces(header, cells.size())
                                           : cells_between(table.separator, header);
  while (!names.empty() && names.back().empty() && units == nullptr) names.pop_back();
  if (units != nullptr && !add_second_row(names, units->text, table.separator)) return std::nullopt;
  table.columns = std::vector<GenericColumn>(names.begin(), names.end());
  if (names.size() < 2 || !has_axis_value(table, cells)) return std::nullopt;
  if (make_fit(cells, names.size(), table.separator)) return table;
  if (table.separator != ' ' && units == nullptr) {
    diagnostic_ =
        formatted("the row under line {} has {} cells, and that header {}{}", heading.line, cells.size(),
                  names.size(), table.separator == ',' ? "; a number with a comma in it needs quotes" : "");
    return table;
  }
  return std::nullopt;
}

bool TableFinder::starts_with(const TextLine& line, bool is_beside_tool) {
  if (headings_[0].text.empty() || !may_be_a_row(line.text, headings_[0].separator)) return false;
  std::optional<GenericTable> table = table_under(headings_[0], nullptr, line.text);
  std::size_t title = 1;
  const auto is_a_unit = [](const GenericColumn& column) {
    return column.unit && terms_in(column.name).size() <= 2;
  };
  const auto is_named = [](const GenericColumn& column) {
    return column.role != GenericColumn::ignored && !unit_named(column.name);
  };
  const bool may_be_units = !table || (std::ranges::any_of(table->columns, is_a_unit) &&
                                       std::ranges::none_of(table->columns, is_named));
  if (may_be_units) {
    if (std::optional<GenericTable> under_two = table_under(headings_[1], headings_.data(), line.text)) {
      table = std::move(under_two);
      title = 2;
    }
  }
  if (!table) return false;
  if (table->separator == ' ' && (is_beside_tool || table_) &&
      std::ranges::none_of(table->columns, &GenericColumn::is_measure))
    return false;
  table->title = headings_.at(title).text;
  close();
  table_ = std::move(table);
  parse_row(line);
  return true;
}

bool TableFinder::parse_row(const TextLine& line) {
  const bool follows = line.number == last_row_ + 1;
  if (!may_be_a_row(line.text, table_->separator)) return false;
  CellTexts cells = cells_of(table_->separator, line.text);
  const bool is_on_axis = has_axis_value(*table_, cells);
  const bool is_separated = table_->separator == ' ' ? cells.size() > 1 && starts_with_digit(cells[1])
                                                     : has(line.text, {&table_->separator, 1});
  const bool fits = make_fit(cells, table_->columns.size(), table_->separator);
  if (fits && is_on_axis && (is_separated || follows)) {
    table_->lines.push_back({line.number, std::move(cells)});
    if (table_->lines.size() > kMostRows || table_->lines.size() * table_->columns.size() > kMostCells)
      throw Error(formatted("the table of line {} has over {} rows or {} cells", table_->line, kMostRows,
                            kMostCells));
  } else if ((is_on_axis && (is_separated || follows)) || (fits && follows)) {
    builder_.leave_out(line.number, line.text, "it does not fit the header");
  } else {
    return false;
  }
  last_row_ = line.number;
  forget_headings();
  return true;
}

void TableFinder::note(const TextLine& line) {
  if (line.text.starts_with("```") || line.text.starts_with("~~~")) return close();
  if (is_only_a_rule(line.text) || (table_ && parse_row(line))) return;
  if (starts_with_digit(line.text))
    return forget_headings();  // It is no header, and parts any from its rows.
  std::swap(headings_[2], headings_[1]);
  std::swap(headings_[1], headings_[0]);
  headings_[0].text = line.text.substr(0, kLongestHeader + 1);
  headings_[0].line = line.number;
  headings_[0].separator = separator_of(headings_[0].text);
}

void TableFinder::forget_headings() {
  for (Heading& heading : headings_) heading.text.clear();
}

// A log may have odd tables beside the ones that matter.
void TableFinder::close() {
  std::optional<GenericTable> table = std::exchange(table_, std::nullopt);
  if (!table || table->lines.empty()) return;
  const std::size_t line = table->line;
  try {
    add_generic_table(std::move(*table), unit_, builder_);
  } catch (const AmbiguousText& doubt) {
    diagnostic_ = doubt.what();
    builder_.leave_out(formatted("the table of line {} is left out: {}.", line, diagnostic_));
  }
}

}  // namespace carpool::tool
