#include "tool/render/page.h"

#include "common/quoting.h"
#include "tool/findings/phrases.h"
#include "tool/render/page_style.h"

namespace carpool::tool {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
  }
  return safe;
}

std::string page_start(const std::string& title) {
  return formatted(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Carpool: {0}</title><style>{1}</style></head>
<body><h1>{0}</h1>
)",
                   escaped(title), kPageStyle);
}

std::string element(std::string_view tag, std::string_view text) {
  return formatted("<{0}>{1}</{0}>", tag, escaped(text));
}
std::string hint(std::string_view text) { return formatted(R"(<p class="hint">{}</p>)", escaped(text)); }

std::string table_html(const TextTable& table) {
  if (table.size() < 2) return "";
  std::string html;
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row) html += element(&row == &table.front() ? "th" : "td", cell);
    html += "</tr>";
  }
  return R"(<div class="wide"><table>)" + html + "</table></div>\n";
}

std::string findings_html(const Findings& findings, const std::string& if_none, const FindingSuffix& suffix) {
  std::string html =
      findings.empty() ? R"(<article class="clean">)" + element("p", if_none) + "</article>\n" : "";
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    html += formatted(R"(<article><h3><span class="kind">{}</span>{}</h3>)", name_of(finding.kind),
                      escaped(finding.summary + suffix(index)));
    for (const std::string& line : finding.evidence) html += element("p", line);
    html += "<p><strong>Remedy:</strong> " + escaped(finding.remedy) + "</p>";
    if (!finding.stack.empty()) {
      html += "<details><summary>Stack</summary><ol>";
      for (const StackLine& line : finding.stack) html += element("li", say_place(line));
      html += "</ol></details>";
    }
    html += "</article>\n";
  }
  return html;
}

}  // namespace carpool::tool
