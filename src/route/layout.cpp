#include "route/layout.h"

#include <algorithm>
#include <unordered_map>

namespace carpool {

Layout::Layout(std::span<const std::uint64_t> node_keys) {
  std::unordered_map<std::uint64_t, int> node_of_key;
  for (const std::uint64_t key : node_keys) {
    const auto [entry, is_new] = node_of_key.try_emplace(key, nodes());
    if (is_new) members_.emplace_back();
    const int node = entry->second;
    seat_of_.push_back(seats(node));
    members_[node].push_back(ranks());
    node_of_.push_back(node);
    most_seats_ = std::max(most_seats_, seats(node));
  }
}

}  // namespace carpool
