#include "tool/readers/result_table.h"

#include <algorithm>

namespace carpool::tool {

JobSize JobSize::completed() const {
  const auto shared_among = [this](std::uint64_t parts) { return (ranks + parts - 1) / parts; };
  if (ranks == 0) return {nodes * ppn <= kMost ? nodes * ppn : 0, nodes, ppn};
  if (ranks == 1) return {1, 1, 1};
  // A launcher fills each node before it takes the next.
  if (ppn > 0 && (nodes == 0 || nodes * ppn >= ranks))
    return {ranks, shared_among(ppn), std::min(ppn, ranks)};
  return nodes > 0 ? JobSize{ranks, std::min(nodes, ranks), shared_among(nodes)} : *this;
}

JobSize JobSize::within(const JobSize& whole) const {
  const JobSize own = completed();
  if (own.ranks > 0 && own.nodes > 0) return own;
  const JobSize outer = whole.completed();
  if (ranks > 0) return JobSize{ranks, outer.nodes, outer.ppn}.completed();
  if (nodes > 0 && outer.ppn > 0) return JobSize{0, nodes, outer.ppn}.completed();
  return JobSize{outer.ranks, nodes > 0 ? nodes : outer.nodes, ppn > 0 ? ppn : outer.ppn}.completed();
}

}  // namespace carpool::tool
