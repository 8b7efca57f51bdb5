#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace carpool {

// Which rank of a communicator is on which node. A rank's local rank is its index among its node's ranks.
class Layout {
 public:
  // Ranks with equal keys share a node. Nodes are numbered in the order of their first ranks.
  explicit Layout(std::span<const std::uint64_t> node_keys);

  int ranks() const { return static_cast<int>(node_of_.size()); }
  int nodes() const { return static_cast<int>(first_indices_.size()) - 1; }
  int node_of(int rank) const { return node_of_[rank]; }
  // The index in node-major order.
  int index_of(int rank) const { return index_of_[rank]; }
  int first_index_of(int node) const { return first_indices_[node]; }
  int local_rank_of(int rank) const { return index_of_[rank] - first_indices_[node_of_[rank]]; }
  std::span<const int> members(int node) const { return members(node, node + 1); }
  std::span<const int> members(int first_node, int end_node) const {
    return {rank_at_.data() + first_indices_[first_node], rank_at_.data() + first_indices_[end_node]};
  }
  int node_size(int node) const { return first_indices_[node + 1] - first_indices_[node]; }
  int largest_node_size() const { return largest_node_size_; }
  // Whether each node holds consecutive ranks.
  bool is_in_runs() const { return is_in_runs_; }

 private:
  std::vector<int> node_of_;
  std::vector<int> index_of_;
  std::vector<int> rank_at_;
  std::vector<int> first_indices_{0};  // By node, and the end.
  int largest_node_size_ = 0;
  bool is_in_runs_ = false;
};

// Pairwise exchange in round-robin order: both of a pair reach each other in the same step, from 0 to count -
// 1. All follow this one order, so the earliest unfinished pair can always progress.
constexpr int partner_in_step(int step, int self, int count) { return (step - self + count) % count; }
constexpr int step_of_pair(int one, int other, int count) { return (one + other) % count; }

}  // namespace carpool
