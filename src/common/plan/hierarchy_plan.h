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

// Beyond these the MPIs gain more by pipelining a broadcast, and by sharing a reduction's arithmetic.
constexpr std::size_t kLargestBroadcast = 256 * kKiB;
constexpr std::size_t kLargestReduction = 2 * kMiB;

struct HierarchyPlan {
  std::size_t slot_area = 0;
  std::size_t result_area = 0;  // Zero: there is no result buffer.
  // What `slot_area` is when memory is not short. Unlike that, it is the same in every run.
  std::size_t usual_slot_area = 0;

  std::size_t slot_bytes() const { return std::max(slot_area, kInlineBytes); }
  std::size_t largest_message() const { return std::max(result_area, slot_bytes()); }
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

// A binomial tree in which each node holds a run of nodes, and the root's node only receives.
void list_steps_to_root(int node, int nodes, int root_node, std::vector<DoublingStep>& steps);

// The rank that acts for a node in a call that ends at the root.
inline int collector_of(const Layout& layout, int node, int root) {
  return layout.node_of(root) == node ? root : layout.members(node).front();
}

}  // namespace carpool
