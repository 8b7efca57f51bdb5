// The 2D mesh all-to-all (Kale, Kumar and Varadarajan, 2003). With very many nodes, the latency of a step for
// each outweighs the tiny bundles. So the nodes form a grid of about sqrt(nodes) rows. A block first goes to
// a proxy in the sender's row, which forwards all of that row's blocks for the receiver as one message.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "common/plan/bundle_plan.h"
#include "common/plan/hierarchy_plan.h"
#include "common/plan/layout.h"
#include "common/plan/staging.h"
#include "common/settings.h"

namespace carpool {

// Rows are ranges of nodes, whose lengths differ by one at most. A rank's column is its index in its row.
class Grid {
 public:
  explicit Grid(const Layout& layout);

  int rows() const { return rows_; }
  int first_node(int row) const;
  int row_of_node(int node) const;
  NodeRange row_around(int node) const {
    return {first_node(row_of_node(node)), first_node(row_of_node(node) + 1)};
  }
  std::span<const int> ranks(int row) const { return layout_.members(first_node(row), first_node(row + 1)); }
  int row_of_rank(int rank) const { return row_of_node(layout_.node_of(rank)); }
  int column_of(int rank) const {
    return layout_.index_of(rank) - layout_.index_of(ranks(row_of_rank(rank)).front());
  }
  int size(int row) const { return static_cast<int>(ranks(row).size()); }
  int largest_size() const;

  // The most receivers that a proxy in this row serves. It serves the rank in its own column of every row.
  // Ranks in columns that this row lacks are assigned to its proxies round-robin.
  int fan_out(int row) const;
  // fan_out(row) receivers for each column in turn, padded with kNobody.
  std::vector<int> receivers_of(int row) const;
  int remote_receivers(int proxy) const;
  int proxy_for(int rank, int row) const;

  static constexpr int kNobody = -1;

 private:
  int ranks_in_missing_columns(int row, int end_row) const;

  const Layout& layout_;
  int rows_;
};

// Forwarded blocks are padded to slots of one size. If block sizes differ, a slot starts with a length byte.
constexpr std::size_t kLargestSlot = UINT8_MAX;
constexpr std::size_t slot_for(std::size_t largest_block, bool are_equal) {
  return largest_block + (are_equal ? 0 : 1);
}

// The largest slot that fits the staging memory and, unless forwarding is forced, saves time. Else zero.
std::size_t largest_forwarded_slot(const Layout& layout, const BundlePlan& bundles, Staging staging,
                                   Policy forwarding);

}  // namespace carpool
