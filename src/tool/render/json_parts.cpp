#include "tool/render/json_parts.h"

namespace carpool::tool {
namespace {

void add_difference(Json& json, const Finding& finding) {
  json["parts"] = array_of(finding.parts, [](const GapPart& part) {
    return Json{{"function", part.function},
                {"place", part.place},
                {"operation", or_null(part.operation)},
                {"size", or_null(part.size)},
                {"locality", or_null(part.locality)},
                {"faster_seconds", part.faster_seconds},
                {"slower_seconds", part.slower_seconds}};
  });
  json["settings"] = array_of(finding.settings, [](const SettingChange& change) {
    return Json{
        {"name", change.name}, {"faster", or_null(change.faster)}, {"slower", or_null(change.slower)}};
  });
  if (finding.ratios.empty()) return;
  json["ratios"] = array_of(finding.ratios, [](const auto& pair) {
    return Json{{"size", pair.first}, {"ratio", pair.second}};
  });
}

void add_judgement(Json& json, const Finding& finding) {
  if (const std::optional<Judgement>& judgement = finding.judgement) {
    json.update({{"grade", judgement->grade},
                 {"bound", judgement->bound},
                 {"floor_seconds", judgement->floor_seconds},
                 {"reachable_seconds", judgement->reachable_seconds}});
  }
  if (const auto& messages = finding.messages_per_node)
    json["modelled_messages_per_node"] = {{"direct", messages->front()}, {"carpool", messages->back()}};
}

}  // namespace

Json stack_json(const std::vector<StackLine>& stack) {
  return array_of(stack, [](const StackLine& line) {
    return Json{{"function", line.function},
                {"file", or_null(line.file)},
                {"line", line.line > 0 ? Json(line.line) : Json()},
                {"module", line.module},
                {"offset", line.offset}};
  });
}

void add_slope(Json& json, const std::string& prefix, const std::optional<Slope>& slope) {
  if (!slope) return;
  json[prefix + "exponent"] = slope->exponent;
  json[prefix + "interval"] = slope->interval;
}

Json finding_json(const Finding& finding) {
  Json json{{"kind", name_of(finding.kind)},
            {"summary", finding.summary},
            {"evidence", finding.evidence},
            {"remedy", finding.remedy}};
  if (finding.seconds) json["seconds"] = *finding.seconds;
  if (finding.ranks) json["ranks"] = *finding.ranks;
  if (!finding.pattern.empty()) json["pattern"] = finding.pattern;
  if (!finding.stretches.empty()) {
    json["steps"] = StepRange{finding.stretches.front()[0], finding.stretches.back()[1]};
    json["stretches"] = finding.stretches;
  }
  const bool has_function = finding.kind == FindingKind::late_rank ||
                            finding.kind == FindingKind::slow_steps || finding.kind == FindingKind::hang;
  if (!finding.stack.empty() || has_function) {
    json["function"] = finding.stack.empty() ? Json() : Json(finding.stack.front().function);
    json["stack"] = stack_json(finding.stack);
  }
  if (!finding.operation.empty()) json["operation"] = finding.operation;
  if (finding.ratio) json["ratio"] = *finding.ratio;
  if (finding.size) json["size"] = *finding.size;
  add_slope(json, "", finding.slope);
  if (finding.kind == FindingKind::difference) add_difference(json, finding);
  add_judgement(json, finding);
  json["runs"] = finding.runs;
  return json;
}

}  // namespace carpool::tool
