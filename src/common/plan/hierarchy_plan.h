// The memory and the messages of the hierarchical collectives. Each rank posts to slots of its own, and the
// node's leader publishes to a result buffer. Every rank works out the same plan from the same set-up.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "common/plan/layout.h"
#include "common/plan/staging.h"

namespace carpool {

// So much fits beside the flag that announces it, and needs no area.
constexpr std::size_t kInlineBytes = 48;

// Beyond this the MPIs pipeline a broadcast, and share the arithmetic of a reduction among the ranks.
constexpr std::size_t kLargestHierarchicalBlock = 256 * kKiB;

struct HierarchyPlan {
  std::size_t slot_area = 0;
  std::size_t result_area = 0;  // Zero: there is no result buffer.
  // What `slot_area` is when memory is not short. Unlike that, it is the same in every run.
  std::size_t usual_slot_area = 0;

  std::size_t slot_bytes() const { return std::max(slot_area, kInlineBytes); }
  // How much of every rank's block one round of a gather takes: surely, and for blocks of these sizes.
  std::size_t gather_piece(const Layout& layout) const;
  std::size_t gather_piece(const Layout& layout, std::size_t largest_block, std::size_t total) const;
};

// `least_room` is what the fullest rank can still allocate, and `earlier_teams` the most that a rank has.
HierarchyPlan plan_hierarchy(const Layout& layout, Staging staging, std::size_t least_room,
                             std::size_t earlier_teams);

struct NodeRange {
  int first = 0;
  int end = 0;

  bool is_empty() const { return first == end; }
  bool has(int node) const { return first <= node && node < end; }
};

// A node and its partner exchange the data of these nodes.
struct DoublingStep {
  int partner;
  NodeRange sent;
  NodeRange received;
};

// A broadcast travels only away from its root, which leaves a binomial tree.
inline bool carries_broadcast(NodeRange range, int to_node, int root_node) {
  return range.has(root_node) && to_node != root_node;
}

// Recursive doubling. Nodes beyond a power of two hand over to a neighbour first, and hear from it last.
std::vector<DoublingStep> doubling_steps(int node, int nodes);

}  // namespace carpool
