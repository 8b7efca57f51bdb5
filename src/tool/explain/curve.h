// A table, or the median of three or more repeats of one, in the form that the findings work on.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tool/model/cost.h"
#include "tool/readers/results.h"

namespace carpool::tool {

struct CurvePoint {
  std::uint64_t x;    // Its size or its ranks, and 0 if the curve has neither.
  double value;       // The table's own, and above zero.
  double seconds;     // For a bandwidth, those of one message.
  double spread = 0;  // Of its logarithm, over the repeats or by rounding.
};

struct Curve {
  const ResultTable* table;         // The first.
  std::vector<std::size_t> tables;  // Their indices.
  std::string name;                 // "table 2 (alltoall, Cray-mpich)"
  bool is_by_ranks = false;
  std::vector<CurvePoint> points{};  // In order.
  double noise = 0;  // How far the logarithm of a point usually lies from its neighbours' line.

  const CurvePoint* at(std::uint64_t x) const;
  CurvePoint point_of(const ResultRow& row) const;
  // At the same x as `point`.
  CurvePoint point_taking(double seconds, const CurvePoint& point) const;
  bool has_sizes() const { return !is_by_ranks && !points.empty() && points.back().x > 0; }

  std::string say_value(const CurvePoint& point) const;
  std::string say_at(const CurvePoint& point) const;  // " at 4 KiB", or nothing.

  // Nothing if the operation is not modelled, or the nodes are not known.
  std::optional<ModelledCall> call_at(const CurvePoint& point) const;
};

std::vector<Curve> curves_of(const ParseResult& parsed);
// The same for a single table.
Curve curve_of(const ParseResult& parsed, std::size_t table);

// Whether they measure the same thing, whatever their rank counts.
bool are_alike(const ResultTable& one, const ResultTable& other);

}  // namespace carpool::tool
