#include <algorithm>

#include "common/format.h"
#include "common/units.h"
#include "tool/findings/phrases.h"
#include "tool/render/curves.h"
#include "tool/render/formats.h"
#include "tool/render/log_chart.h"
#include "tool/render/markup.h"
#include "tool/render/page.h"

namespace carpool::tool {
namespace {

using CurveGroup = std::vector<const Curve*>;

// As many as there are colours.
constexpr std::size_t kCurvesInAChart = 8;

// A curve of one point and no size stands at its rank count.
double x_of(const Curve& curve, const CurvePoint& point) {
  const std::uint64_t x = curve.is_by_ranks || curve.has_sizes() ? point.x : curve.table->job.ranks;
  return static_cast<double>(std::max<std::uint64_t>(x, 1));
}

void add_model_lines(const Curve& curve, const std::optional<Machine>& machine, LogChart& chart) {
  const JobSize& job = curve.table->job;
  const std::string layout = curve.is_by_ranks ? "" : formatted(" on {} x {}", job.nodes, job.ppn);
  LogChart::Line floor{"floor" + layout + " (dashed)", "floor", {}, false};
  LogChart::Line good{"good implementation" + layout + " (dotted)", "good", {}, false};
  for (const CurvePoint& point : curve.points) {
    const std::optional<PointMetrics> achieved = metrics_at(curve, point, machine);
    if (!achieved || !achieved->estimate) continue;
    floor.points.emplace(x_of(curve, point),
                         curve.point_taking(achieved->estimate->lower_bound_seconds, point).value);
    good.points.emplace(x_of(curve, point),
                        curve.point_taking(achieved->estimate->reachable_seconds, point).value);
  }
  if (floor.points.empty()) return;
  for (const LogChart::Line& line : {floor, good}) {
    const auto same = std::find_if(chart.lines.begin(), chart.lines.end(),
                                   [&](const auto& other) { return other.name == line.name; });
    if (same == chart.lines.end())
      chart.lines.push_back(line);
    else
      std::copy_if(line.points.begin(), line.points.end(), std::inserter(same->points, same->points.end()),
                   [&](const auto& point) { return !same->points.contains(point.first); });
  }
}

// By their numbers in the list.
void add_marks(const Curve& curve, const Findings& findings, LogChart& chart) {
  std::map<const CurvePoint*, std::string> texts;
  for (std::size_t index = 0; index < findings.size(); ++index) {
    const Finding& finding = findings[index];
    if (finding.runs.empty() ||
        !std::binary_search(curve.tables.begin(), curve.tables.end(), finding.runs.front()))
      continue;
    if (finding.kind == FindingKind::setting || finding.kind == FindingKind::incomplete) continue;
    const CurvePoint* point =
        curve.has_sizes() && finding.size ? curve.at(*finding.size) : &curve.points.back();
    if (point != nullptr) texts[point] += formatted("{}{}", texts[point].empty() ? "" : ", ", index + 1);
  }
  for (const auto& [point, text] : texts) chart.marks.push_back({x_of(curve, *point), point->value, text});
}

std::string group_html(const CurveGroup& group, const Explanation& explanation) {
  const Curve& first = *group.front();
  const bool is_bandwidth = first.table->is_bandwidth;
  const std::string title = formatted("{}{} against {}", is_bandwidth ? "Bandwidth" : "Time",
                                      first.table->operation.empty() ? "" : " of " + first.table->operation,
                                      first.has_sizes() ? "size" : "ranks");
  LogChart chart{title, say_count,
                 [is_bandwidth](double y) { return is_bandwidth ? say_rate(y, "B") : say_exact_seconds(y); }};
  if (first.has_sizes()) chart.say_x = [](double x) { return format_bytes(static_cast<std::uint64_t>(x)); };
  std::string tables;
  for (const Curve* curve : group) {
    const std::uint64_t ranks = curve->table->job.ranks;
    LogChart::Line line{curve->name + (ranks > 0 ? ", " + counted(ranks, "rank") : ""),
                        formatted("c{}", chart.lines.size())};
    for (const CurvePoint& point : curve->points) line.points.emplace(x_of(*curve, point), point.value);
    chart.lines.push_back(std::move(line));
    add_marks(*curve, explanation.findings, chart);
    tables += "<details>" + element("summary", title_of(*curve)) +
              table_html(points_table(*curve, explanation.machine)) + "</details>\n";
  }
  for (const Curve* curve : group) add_model_lines(*curve, explanation.machine, chart);
  return element("h2", title) + (chart.marks.empty() ? "" : hint("A ring has the number of its finding.")) +
         chart.html() + tables;
}

}  // namespace

std::string as_html(const Explanation& explanation) {
  const std::deque<ResultTable>& tables = explanation.parsed.tables;
  std::string html = page_start(tables.front().source +
                                (tables.front().source == tables.back().source ? "" : " and others"));
  std::size_t number = 0;
  for (const Finding& finding : explanation.findings)
    html += finding_html(finding, formatted(" ({})", ++number));
  if (explanation.findings.empty()) html += no_findings_html(no_findings_text(explanation));

  std::vector<CurveGroup> groups;
  for (const Curve& curve : explanation.curves) {
    const auto own = std::find_if(groups.begin(), groups.end(), [&](const CurveGroup& group) {
      return group.size() < kCurvesInAChart && are_alike(*group[0]->table, *curve.table) &&
             group[0]->has_sizes() == curve.has_sizes();
    });
    (own != groups.end() ? *own : groups.emplace_back()).push_back(&curve);
  }
  for (const CurveGroup& group : groups) html += group_html(group, explanation);
  html += hint(key_to_tables(explanation));
  if (!explanation.parsed.assumptions.empty()) html += element("h2", "Assumptions");
  for (const std::string& assumption : explanation.parsed.assumptions) html += element("p", assumption);
  return html + kPageEnd;
}

}  // namespace carpool::tool
