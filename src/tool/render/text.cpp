#include "common/format.h"
#include "tool/render/formats.h"
#include "tool/render/plain_text.h"

namespace carpool::tool {
namespace {

std::string findings_text(const Report& report) {
  if (report.findings.empty()) return no_findings_text() + '\n';
  std::string out;
  std::size_t number = 0;
  for (const Finding& finding : report.findings)
    out += finding_text(finding, ++number, runs_of(finding, report));
  return out;
}

std::string run_text(const RunView& run, const std::string& label, std::size_t rows) {
  std::string out = '\n' + wrapped(label, title_of(run));
  for (const auto& fact : overview_rows(run)) out += wrapped(formatted("  {:<14}", fact[0] + ":"), fact[1]);
  return out + table_text(top_sites(run, rows)) + table_text(top_functions(run, rows));
}

}  // namespace

std::string as_text(const Report& report) {
  constexpr std::size_t kRows = 6;
  constexpr std::size_t kRowsAmongSeveral = 3;
  constexpr std::size_t kScalingRows = 12;
  std::string out = findings_text(report);
  if (!report.comparison.empty()) out += '\n' + wrapped("", report.comparison);
  if (report.sizes > 1)
    out += "\nGrowth with the rank count, as exponents:\n" + table_text(scaling_table(report, kScalingRows));
  const bool has_several = report.runs.size() > 1;
  std::size_t number = 0;
  for (const RunView& run : report.runs)
    out += run_text(run, has_several ? formatted("Run {}: ", ++number) : "Overview: ",
                    has_several ? kRowsAmongSeveral : kRows);
  out += "\nTimes and calls in the tables are means for a rank.\n";
  for (const std::string& note : report.notes) out += wrapped("Note: ", note);
  return out;
}

}  // namespace carpool::tool
