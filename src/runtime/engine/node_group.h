#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "common/non_movable.h"
#include "runtime/engine/region_map.h"
#include "runtime/shm/arena.h"
#include "runtime/shm/event_count.h"
#include "common/sys/segment.h"

namespace carpool::runtime {

// The ranks of one communicator on one node, and the memory that they have leased together.
class Team : NonMovable {
 public:
  struct Member {
    int rank;
    const Segment* segment;
    std::byte* lease;
  };

  Team(std::vector<Member> members, int own_seat, std::unique_ptr<Lease> lease, LeaseMap map)
      : members_(std::move(members)),
        own_seat_(own_seat),
        lease_(std::move(lease)),
        map_(map),
        bell_(members_.front().lease + map.bell(), seats(), own_seat) {
    lease_->share_among(seats());
  }

  // Freeing a communicator waits for nobody: each lease returns when the last of us has left it.
  ~Team() {
    for (int seat = 0; seat < seats(); ++seat)
      front(seat).header.departures.fetch_add(1, std::memory_order_release);
  }

  int seats() const { return map_.seats; }
  int own_seat() const { return own_seat_; }
  int rank(int seat) const { return members_[seat].rank; }
  const Segment& segment(int seat) const { return *members_[seat].segment; }
  Lease& own_lease() { return *lease_; }
  Bell& bell() { return bell_; }

  LeaseFront& front(int seat) const { return *reinterpret_cast<LeaseFront*>(members_[seat].lease); }

  Cell& cell(int sender, int receiver, std::uint64_t call) const {
    auto* cells = reinterpret_cast<Cell*>(members_[sender].lease + LeaseMap::cells());
    return cells[call % 2 * static_cast<std::size_t>(seats()) + static_cast<std::size_t>(receiver)];
  }

  std::byte* fragment(int host_seat, std::size_t index) const {
    return members_[host_seat].lease + map_.fragment(host_seat, index);
  }

  std::byte* desk(int seat) const { return members_[seat].lease + map_.desk(); }
  std::byte* board() const { return members_.front().lease + map_.board(); }

 private:
  std::vector<Member> members_;
  int own_seat_;
  std::unique_ptr<Lease> lease_;
  LeaseMap map_;
  Bell bell_;
};

}  // namespace carpool::runtime
