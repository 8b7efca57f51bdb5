// Everything that `carpool explain` says, for any form of output.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "common/non_movable.h"
#include "tool/explain/curve.h"
#include "tool/findings/finding.h"

namespace carpool::tool {

// What a point means for a node.
struct Achievement {
  double bytes_per_second = 0;     // Of the bytes that must leave it, or be copied if it is the only one.
  double messages_per_second = 0;  // If sent directly.
  std::optional<Estimate> estimate{};
  std::string_view grade{};
};

std::optional<Achievement> achievement_at(const Curve& curve, const CurvePoint& point,
                                          const std::optional<Machine>& machine);

struct Explanation : NonMovable {
  Explanation(Reading all, std::optional<Machine> of_machine);

  Reading reading;
  std::optional<Machine> machine;
  std::vector<Curve> curves;
  Findings findings;  // Their `runs` are tables.
};

}  // namespace carpool::tool
