// With very many nodes, a trip to each costs more than its tiny bundle. The nodes then form about sqrt(nodes)
// districts. A block rides in a bundle to an agent in its own district, which forwards all that the district
// has for that receiver in one message.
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

// Runs of nodes, whose lengths differ by one at most. A member is a rank's index in its district.
class Districts {
 public:
  explicit Districts(const Layout& layout);

  int count() const { return count_; }
  int first_node(int district) const;
  int of_node(int node) const;
  NodeRange around(int node) const { return {first_node(of_node(node)), first_node(of_node(node) + 1)}; }
  std::span<const int> ranks(int district) const {
    return layout_.members(first_node(district), first_node(district + 1));
  }
  int of_rank(int rank) const { return of_node(layout_.node_of(rank)); }
  int member_of(int rank) const {
    return layout_.place_of(rank) - layout_.place_of(ranks(of_rank(rank)).front());
  }
  int size(int district) const { return static_cast<int>(ranks(district).size()); }
  int largest_size() const;

  // Each member is the agent for its counterpart in every district. Those with none in `district` are dealt
  // out among its members in turn, and follow in further rounds.
  int rounds_of(int district) const;
  // Whom each member serves in each round: by member and then by round, and kNobody in the gaps.
  std::vector<int> receivers_of(int district) const;
  int receivers_abroad(int agent) const;
  int agent_for(int rank, int district) const;

  static constexpr int kNobody = -1;

 private:
  int without_counterpart(int district, int end_district) const;

  const Layout& layout_;
  int count_;
};

// Forwarded blocks lie in slots of one size. Where they differ, a slot starts with a byte for the length.
constexpr std::size_t kLargestSlot = UINT8_MAX;
constexpr std::size_t slot_for(std::size_t largest_block, bool are_equal) {
  return largest_block + (are_equal ? 0 : 1);
}

// The largest slot that fits the staging memory and, unless forwarding is forced, gains. Zero if none does.
std::size_t largest_forwarded_slot(const Layout& layout, const BundlePlan& bundles, Staging staging,
                                   Policy forwarding);

}  // namespace carpool
