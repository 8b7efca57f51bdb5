#include "common/plan/layout.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace carpool {

Layout::Layout(std::span<const std::uint64_t> node_keys)
    : node_of_(node_keys.size()), index_of_(node_keys.size()), rank_at_(node_keys.size()) {
  std::unordered_map<std::uint64_t, int> node_of_key;
  for (int rank = 0, node = 0; rank < ranks(); ++rank) {
    if (rank == 0 || node_keys[rank] != node_keys[rank - 1])
      node = node_of_key.try_emplace(node_keys[rank], nodes()).first->second;
    if (node == nodes()) first_indices_.push_back(0);
    node_of_[rank] = node;
    index_of_[rank] = first_indices_[node + 1]++;
  }
  largest_node_size_ = *std::ranges::max_element(first_indices_);
  std::partial_sum(first_indices_.begin(), first_indices_.end(), first_indices_.begin());
  for (int rank = 0; rank < ranks(); ++rank)
    rank_at_[index_of_[rank] += first_indices_[node_of_[rank]]] = rank;
  is_in_runs_ = std::ranges::is_sorted(node_of_);
}

}  // namespace carpool
