#include "tool/render/plain_text.h"

#include "common/quoting.h"
#include "common/text.h"

namespace carpool::tool {
namespace {

constexpr std::size_t kColumns = 80;

// A number stays with its unit.
std::vector<std::string> unbreakable_parts(const std::string& text) {
  constexpr std::array<std::string_view, 7> kUnits{"s", "ms", "us", "B", "KiB", "MiB", "GiB"};
  std::vector<std::string> parts;
  for (const std::string_view word : split(text, ' ')) {
    const bool is_unit = contains(kUnits, word.substr(0, word.find_first_of(",.:)")));
    if (is_unit && !parts.empty()) {
      parts.back().append(" ").append(word);
    } else {
      parts.emplace_back(word);
    }
  }
  return parts;
}

}  // namespace

std::string wrapped(const std::string& lead, std::string_view text) {
  std::string out = lead;
  std::size_t column = lead.size();
  for (const std::string& word : unbreakable_parts(printable(text))) {
    if (column > lead.size() && column + 1 + word.size() > kColumns) {
      out += '\n' + std::string(lead.size(), ' ');
      column = lead.size();
    }
    if (column > lead.size()) {
      out += ' ';
      ++column;
    }
    out += word;
    column += word.size();
  }
  return out + '\n';
}

std::string table_text(const TextTable& table) {
  if (table.size() < 2) return "";
  std::vector<std::size_t> widths(table.front().size() - 1);
  for (const auto& row : table) {
    for (std::size_t column = 0; column < widths.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string out = "\n";
  for (const auto& row : table) {
    std::string lead = "  ";
    for (std::size_t column = 0; column < widths.size(); ++column)
      lead += formatted("{:>{}}  ", printable(row[column]), widths[column]);
    out += row.back().empty() ? lead.substr(0, lead.find_last_not_of(' ') + 1) + '\n'
                              : wrapped(lead, row.back());
  }
  return out;
}

std::string findings_text(const Findings& findings, const std::string& if_none, const FindingSuffix& suffix) {
  std::string out = findings.empty() ? if_none + '\n' : "";
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    const std::string lead = formatted("{}. ", index + 1);
    const std::string indent(lead.size() + 2, ' ');
    if (index > 0) out += '\n';
    out += wrapped(lead, formatted("[{}] {}{}", name_of(finding.kind), finding.summary, suffix(index)));
    for (const std::string& line : finding.evidence) out += wrapped(indent, line);
    out += wrapped(indent, "Remedy: " + finding.remedy);
  }
  return out;
}

}  // namespace carpool::tool
