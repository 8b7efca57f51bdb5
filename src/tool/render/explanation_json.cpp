#include "tool/render/formats.h"
#include "tool/render/json_parts.h"

namespace carpool::tool {
namespace {

Json row_json(const ResultRow& row, const Curve& curve, const std::optional<Machine>& machine) {
  Json json;
  if (row.size) json["size"] = *row.size;
  if (row.ranks) json["ranks"] = *row.ranks;
  json[curve.table->is_bandwidth ? "bytes_per_second" : "seconds"] = row.value;
  const std::optional<PointMetrics> achieved =
      row.value > 0 ? metrics_at(curve, curve.point_of(row), machine) : std::nullopt;
  if (!achieved) return json;
  json.update({{"node_bytes_per_second", achieved->bytes_per_second},
               {"node_messages_per_second", achieved->messages_per_second}});
  if (const std::optional<Estimate>& estimate = achieved->estimate) {
    json.update({{"floor_seconds", estimate->lower_bound_seconds},
                 {"reachable_seconds", estimate->reachable_seconds},
                 {"bound", name_of(estimate->bound)},
                 {"grade", achieved->grade}});
  }
  return json;
}

Json table_json(const Curve& curve, const std::optional<Machine>& machine) {
  const ResultTable& table = *curve.table;
  return {{"operation", or_null(table.operation)},
          {"ranks", count_or_null(table.job.ranks)},
          {"nodes", count_or_null(table.job.nodes)},
          {"ppn", count_or_null(table.job.ppn)},
          {"tool", name_of(table.tool)},
          {"label", or_null(table.label)},
          {"device", table.uses_device},
          {"file", table.source},
          {"line", table.line},
          {"rows", mapped(table.rows, [&](const ResultRow& row) { return row_json(row, curve, machine); })}};
}

}  // namespace

std::string as_json(const Explanation& explanation) {
  Json tables = Json::array();
  for (std::size_t table = 0; table < explanation.parsed.tables.size(); ++table)
    tables.push_back(table_json(curve_of(explanation.parsed, table), explanation.machine));
  return dumped({{"tables", std::move(tables)},
                 {"machine", explanation.machine ? Json(explanation.machine->name) : Json()},
                 {"assumptions", explanation.parsed.assumptions},
                 {"findings", mapped(explanation.findings, finding_json)}},
                2);
}

}  // namespace carpool::tool
