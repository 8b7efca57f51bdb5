#include "tool/explain/explanation.h"

#include <algorithm>
#include <set>

#include "common/format.h"
#include "tool/explain/questions.h"
#include "tool/findings/phrases.h"

namespace carpool::tool {
namespace {

std::string obstacle_to_verdict(const Curve& curve) {
  const ResultTable& table = *curve.table;
  if (table.operation.empty()) return "the operation is not known; --operation gives it";
  if (!flow_of(table.operation)) return "there is no model of this operation";
  if (table.job.ppn == 0) return "the nodes are not known; --nodes and --ppn give them";
  const std::optional<Exchanging> exchanging = curve.exchanging_at(curve.points.back());
  if (!exchanging) return "there is no model of these rows";
  return exchanging->uses_device && exchanging->nodes == 1
             ? "there is no model of the links between one node's GPUs"
             : "";
}

void note_what_is_missing(Explanation& explanation) {
  std::map<std::string, std::vector<std::string>> curves_by_obstacle;
  for (const Curve& curve : explanation.curves) {
    // Nobody expects a floor for a whole program or a file system.
    if (curve.table->tool == Tool::npb || curve.table->tool == Tool::ior ||
        (curve.is_by_ranks && curve.table->operation.empty()))
      continue;
    const std::string obstacle = obstacle_to_verdict(curve);
    if (!obstacle.empty())
      curves_by_obstacle[obstacle].push_back(curve.name.substr(0, curve.name.find(" (")));
  }
  std::vector<std::string>& assumptions = explanation.reading.assumptions;
  for (const auto& [obstacle, names] : curves_by_obstacle)
    assumptions.push_back(formatted("There is no verdict on {}, since {}.", say_list(names), obstacle));
  if (!explanation.machine) return;
  const Machine& machine = *explanation.machine;
  assumptions.push_back(formatted("A node of {} sends {} and {}, with a latency of {}.{}{}", machine.name,
                                  say_rate(machine.network_bytes_per_second, "B"),
                                  say_message_rate(machine.node_messages_per_second),
                                  say_seconds(machine.latency_seconds), machine.sources.empty() ? "" : " ",
                                  fmt::join(machine.sources, " ")));
}

}  // namespace

Explanation::Explanation(Reading all, std::optional<Machine> of_machine)
    : reading(std::move(all)), machine(std::move(of_machine)), curves(curves_of(reading)) {
  const auto add = [this](const Findings& more) {
    findings.insert(findings.end(), more.begin(), more.end());
  };
  add(find_incomplete_runs(reading));
  for (const Curve& curve : curves) {
    if (const auto verdict = machine ? find_verdict(curve, *machine) : std::nullopt) add({*verdict});
    add(find_cliffs(curve, reading));
    if (const std::optional<Finding> tail = find_tail(curve, reading)) add({*tail});
  }
  add(find_differences(curves, reading));
  add(find_growth(curves));
  add(find_futile_settings(reading));
  std::stable_sort(findings.begin(), findings.end(),
                   [](const Finding& one, const Finding& other) { return one.cost > other.cost; });
  note_what_is_missing(*this);
}

}  // namespace carpool::tool
