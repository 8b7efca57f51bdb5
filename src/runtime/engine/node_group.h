#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/non_movable.h"
#include "common/sys/segment.h"
#include "runtime/engine/region_map.h"
#include "runtime/shm/arena.h"
#include "runtime/shm/event_count.h"

namespace carpool::runtime {

// A team's ranks on one node, and their regions.
class NodeGroup : NonMovable {
 public:
  struct Member {
    int rank;
    const Segment* segment;
    std::byte* region;
  };

  NodeGroup(std::vector<Member> members, int local_rank, std::unique_ptr<Region> region, RegionMap map)
      : members_(std::move(members)),
        local_rank_(local_rank),
        region_(std::move(region)),
        map_(map),
        events_(members_.front().region + map.events(), node_size(), local_rank) {
    region_->share_among(node_size());
  }

  // Freeing a communicator does not synchronise. A region is reclaimed once all local ranks have detached.
  ~NodeGroup() {
    for (int local_rank = 0; local_rank < node_size(); ++local_rank)
      control(local_rank).header.detached.fetch_add(1, std::memory_order_release);
  }

  int node_size() const { return map_.node_size; }
  int local_rank() const { return local_rank_; }
  int rank(int local_rank) const { return members_[local_rank].rank; }
  const Segment& segment(int local_rank) const { return *members_[local_rank].segment; }
  Region& own_region() { return *region_; }
  EventCount& events() { return events_; }

  RegionControl& control(int local_rank) const {
    return *reinterpret_cast<RegionControl*>(members_[local_rank].region);
  }

  Mailbox& mailbox(int sender, int receiver, std::uint64_t call) const {
    auto* mailboxes = reinterpret_cast<Mailbox*>(members_[sender].region + RegionMap::mailboxes());
    return mailboxes[call % 2 * static_cast<std::size_t>(node_size()) + static_cast<std::size_t>(receiver)];
  }

  std::byte* fragment(int host_local_rank, std::size_t index) const {
    return members_[host_local_rank].region + map_.fragment(host_local_rank, index);
  }

  std::byte* slot_ring(int local_rank) const { return members_[local_rank].region + map_.slot_ring(); }
  std::byte* result_ring() const { return members_.front().region + map_.result_buffer(); }

 private:
  std::vector<Member> members_;
  int local_rank_;
  std::unique_ptr<Region> region_;
  RegionMap map_;
  EventCount events_;
};

}  // namespace carpool::runtime
