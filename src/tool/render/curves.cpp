#include "tool/render/curves.h"

#include <algorithm>

#include "common/format.h"
#include "common/units.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {

std::string title_of(const Curve& curve) {
  const ResultTable& table = *curve.table;
  std::string facts = table.job.ranks > 0 ? counted(table.job.ranks, "rank") : "";
  if (table.job.nodes > 0) facts += (facts.empty() ? "" : " on ") + counted(table.job.nodes, "node");
  return formatted("{}: {}{}from line {} of {}{}", capitalised(curve.name), facts, facts.empty() ? "" : ", ",
                   table.line, table.source,
                   curve.tables.size() > 1 ? formatted(", the median of {} runs", curve.tables.size()) : "");
}

TextTable points_table(const Curve& curve, const std::optional<Machine>& machine) {
  constexpr std::size_t kMostPoints = 40;
  const std::size_t stride = round_up(curve.points.size(), kMostPoints) / kMostPoints;
  const std::optional<PointMetrics> last = metrics_at(curve, curve.points.back(), machine);
  TextTable table{{curve.is_by_ranks ? "ranks" : "size", curve.table->is_bandwidth ? "bandwidth" : "time"}};
  if (last) table[0].insert(table[0].end(), {"bytes", "messages"});
  if (last && last->estimate) table[0].insert(table[0].end(), {"floor", "x floor", "reachable"});
  table[0].emplace_back(last && last->estimate ? "grade" : "");
  for (std::size_t at = 0; at < curve.points.size(); at += stride) {
    const CurvePoint& point = curve.points[at];
    std::vector<std::string> row{curve.is_by_ranks   ? say_count(static_cast<double>(point.x))
                                 : curve.has_sizes() ? format_bytes(point.x)
                                                     : "-",
                                 curve.say_value(point)};
    const std::optional<PointMetrics> achieved = metrics_at(curve, point, machine);
    if (achieved)
      row.insert(row.end(),
                 {say_rate(achieved->bytes_per_second, "B"), say_rate(achieved->messages_per_second, "")});
    if (achieved && achieved->estimate) {
      const auto [floor, reachable, bound] = *achieved->estimate;
      row.insert(row.end(),
                 {curve.say_value(curve.point_taking(floor, point)), say_factor(point.seconds / floor),
                  curve.say_value(curve.point_taking(reachable, point)), std::string(achieved->grade)});
    }
    row.resize(table[0].size());
    table.push_back(std::move(row));
  }
  return table;
}

std::string no_findings_text(const Explanation& explanation) {
  return explanation.machine ? "No findings."
                             : "No findings. With --machine, each figure also gets a verdict.";
}

std::string key_to_tables(const Explanation& explanation) {
  const bool has_rates =
      std::any_of(explanation.curves.begin(), explanation.curves.end(),
                  [](const Curve& curve) { return curve.call_at(curve.points.back()).has_value(); });
  if (!has_rates) return "";
  return std::string("'bytes' and 'messages' are those of one node, if nothing is bundled. ") +
         (explanation.machine ? "'floor' and 'reachable', by a good implementation, are modelled."
                              : "With --machine, each figure also gets a floor and a grade.");
}

}  // namespace carpool::tool
