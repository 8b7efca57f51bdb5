// What the columns of a Markdown, CSV or TSV table hold, to judge by their names.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tool/readers/quantity.h"
#include "tool/readers/results.h"

namespace carpool::tool {

struct GenericColumn {
  enum Role : std::uint8_t {
    size,
    ranks,
    nodes,
    ppn,
    layout,  // Such as "128 x 96".
    time,
    bandwidth,
    unnamed,  // Figures or words, under a name that does not say what they are.
    slowest_rank,
    p50,
    p99,
    ignored,
  };

  explicit GenericColumn(std::string_view heading);

  bool is_axis() const { return role <= nodes || role == layout; }

  std::string name;
  std::optional<MeasureUnit> unit;
  Role role = unnamed;
  JobSize job;  // As in "16 nodes".
  bool counts_elements = false;
  bool is_mean = false;
  bool is_extreme = false;  // A minimum or the like, which is no column of its own beside a mean.
};

}  // namespace carpool::tool
