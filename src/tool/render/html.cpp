#include "common/format.h"
#include "tool/render/charts.h"
#include "tool/render/formats.h"
#include "tool/render/page.h"

namespace carpool::tool {
namespace {

constexpr std::size_t kTableRows = 12;

std::string pictures_html(const RunView& run, const std::vector<std::string>& highlighted) {
  const int ranks_a_row = run.heat.front().ranks[1] + 1;
  std::string html =
      element("h3", "Ranks against time") + heat_map(run) +
      R"(<p class="legend"><span>in MPI <i class="h0"></i><i class="h1"></i><i class="h2"></i><i class="h3"></i>)"
      R"(<i class="h4"></i><i class="h5"></i>outside MPI</span> <span><i class="h6"></i>no record</span>)" +
      (ranks_a_row > 1 ? formatted(" <span>A row shows the busiest of {} ranks.</span>", ranks_a_row) : "") +
      "</p>\n";
  if (!run.step_marker.empty() && !run.steps.empty())
    html += element("h3", "Step times") + hint("A step ends at " + run.step_marker + ".") + step_chart(run) +
            '\n';
  if (run.slow_step_stacks.empty())
    return html + element("h3", "Stacks of the whole run") + flame_graph(run.stacks, highlighted) + '\n';
  return html + element("h3", "Stacks in the slow steps") +
         hint("On the ranks that are slow in them. Widths are shares of the sampled time.") +
         flame_graph(run.slow_step_stacks, highlighted) + element("h3", "Stacks in the normal steps") +
         flame_graph(run.normal_step_stacks, highlighted) + '\n';
}

std::string run_html(const RunView& run, const std::string& heading,
                     const std::vector<std::string>& highlighted) {
  std::string html =
      element("h2", heading) + pictures_html(run, highlighted) + element("h3", "Overview") + "<dl>";
  for (const auto& fact : overview_rows(run)) html += element("dt", fact[0]) + element("dd", fact[1]);
  return html + "</dl>\n" + table_html(top_sites(run, kTableRows)) +
         table_html(top_functions(run, kTableRows));
}

}  // namespace

std::string as_html(const Report& report) {
  const bool has_several = report.runs.size() > 1;
  const std::string title =
      has_several ? formatted("{}, {} runs", report.runs.front().metadata.program, report.runs.size())
                  : title_of(report.runs.front());
  std::string html = page_start(title);

  std::vector<std::string> highlighted;
  for (const Finding& finding : report.findings) {
    html += finding_html(finding, runs_of(finding, report));
    if (!finding.stack.empty()) highlighted.push_back(finding.stack.front().function);
  }
  if (report.findings.empty()) html += no_findings_html(no_findings_text());
  if (!report.comparison.empty()) html += element("p", report.comparison);
  if (report.sizes > 1) {
    html += element("h2", "Growth with the rank count") +
            hint("Seconds a rank against ranks, on log axes. The table gives exponents.") +
            growth_chart(report) + table_html(scaling_table(report, kTableRows));
  }
  std::size_t number = 0;
  for (const RunView& run : report.runs)
    html += run_html(run, has_several ? formatted("Run {}: {}", ++number, title_of(run)) : "The run",
                     highlighted);
  html += hint("Times and calls in the tables are means for a rank.");
  for (const std::string& note : report.notes) html += hint(note);
  return html + kPageEnd;
}

}  // namespace carpool::tool
