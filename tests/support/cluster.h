// Many ranks in one process, which set up as those of a job do.
#pragma once

#include <deque>
#include <variant>
#include <vector>

#include "runtime/engine/set_up.h"

namespace carpool::testing {

using namespace runtime;

using NodeKeys = std::vector<std::uint64_t>;

// Block placement, with the given number of ranks on each node.
NodeKeys nodes_of(const std::vector<int>& node_sizes);

// Raises the limit on open files. False if this machine lacks the files or the memory for such a cluster.
bool has_room_for_cluster(int ranks, std::size_t bytes);

std::size_t heap_bytes();

class Cluster {
 public:
  // If only the first `present` ranks exist, all others contribute copies of their set-up data.
  Cluster(NodeKeys nodes, Settings settings, int present = 0);

  int ranks() const { return static_cast<int>(node_contexts_.size()); }
  const Settings& settings() const { return settings_; }
  NodeContext& node_context(int rank) { return node_contexts_[rank]; }

  // Sets up a team of all ranks. Returns the outcome on each rank that is present.
  std::vector<std::variant<TeamConfig, Reason>> set_up();

 private:
  NodeKeys nodes_;
  Settings settings_;
  Segments segments_;
  std::deque<NodeContext> node_contexts_;
};

}  // namespace carpool::testing
