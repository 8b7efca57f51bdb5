// Everything that `carpool explain` says, for any form of output.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/non_movable.h"
#include "tool/explain/curve.h"
#include "tool/findings/finding.h"

namespace carpool::tool {

// What a point means for a node.
struct PointMetrics {
  double bytes_per_second = 0;     // Of the bytes that must leave it, or be copied if it is the only one.
  double messages_per_second = 0;  // If sent directly.
  std::optional<Estimate> estimate{};
  std::string_view grade{};
};

std::optional<PointMetrics> metrics_at(const Curve& curve, const CurvePoint& point,
                                       const std::optional<Machine>& machine);

struct Explanation : NonMovable {
  Explanation(ParseResult all, std::optional<Machine> of_machine);

  ParseResult parsed;
  std::optional<Machine> machine;
  std::vector<Curve> curves;
  Findings findings;  // Their `runs` are tables.
};

// One function for each kind of finding, in a file of its name. A finding's `cost` is the factor it loses.
std::optional<Finding> find_verdict(const Curve& curve, const Machine& machine);
Findings find_discontinuities(const Curve& curve, const ParseResult& parsed);
Findings find_differences(std::span<const Curve> curves, const ParseResult& parsed);
Findings find_growth(std::span<const Curve> curves);
std::optional<Finding> find_tail(const Curve& curve, const ParseResult& parsed);
Findings find_incomplete_runs(const ParseResult& parsed);
Findings find_ineffective_settings(const ParseResult& parsed);

}  // namespace carpool::tool
