// Counts what one call with equal blocks sends between nodes, by the plans that the library itself makes for
// a job's first communicator.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/operation.h"
#include "common/plan/bundle_plan.h"
#include "common/plan/grid.h"
#include "common/plan/hierarchy_plan.h"

namespace carpool::tool {

// Of the node that sends most.
struct NodeCounts {
  std::uint64_t messages = 0;
  double bytes = 0;  // The user's, without headers.
  std::uint64_t staging_bytes = 0;
  bool is_bundled = false;
  bool is_forwarded = false;
  // Of an all-to-all: the steps, and the bundles or fragments that follow each other on one channel.
  std::uint64_t steps = 0;
  std::uint64_t serial_messages = 0;
};

class TrafficModel {
 public:
  static constexpr std::uint64_t kMostRanks = 1U << 24U;
  static constexpr std::uint64_t kMostRanksOfNode = 4096;

  TrafficModel(int nodes, int node_size, const Settings& settings);

  static bool covers(Operation operation);
  // Only for an operation that it covers.
  NodeCounts count(Operation operation, std::size_t block_bytes) const;

 private:
  NodeCounts count_alltoall(Operation operation, std::size_t block_bytes) const;
  std::uint64_t count_announcements() const;
  NodeCounts count_steps(int nodes, std::size_t block_bytes) const;
  NodeCounts count_forwarded(std::size_t slot, int node) const;
  NodeCounts count_hierarchical(Operation operation, std::size_t block_bytes, int node) const;

  Layout layout_;
  BundlePlan bundles_;
  HierarchyPlan hierarchy_;
  std::size_t slot_limit_;
};

}  // namespace carpool::tool
