// The set-up of one communicator, in two rounds that the caller gathers: every rank makes an offer, and then
// answers all the offers. Whatever fails on one rank is in its offer or answer, so that all fall back
// together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <variant>
#include <vector>

#include "common/settings.h"
#include "runtime/engine/team_config.h"
#include "runtime/shm/arena.h"
#include "runtime/shm/oversubscription.h"
#include "common/sys/segment.h"
#include "common/reason.h"

namespace carpool::runtime {

// What a rank has on its node, for all its communicators.
class Premises : NonMovable {
 public:
  Premises(const Settings& settings, Segments& segments)
      : settings_(settings), segments_(segments), cores_(settings.cores) {}

  const Settings& settings() const { return settings_; }
  Segments& segments() { return segments_; }
  CoreJudge& cores() { return cores_; }

  // Made on first use. Null while it cannot be.
  Arena* arena();

 private:
  const Settings& settings_;
  Segments& segments_;
  CoreJudge cores_;
  std::mutex mutex_;
  std::unique_ptr<Arena> arena_;
};

struct Offer {
  std::uint64_t node_key = 0;
  SegmentName segment;
  std::size_t lease_room = 0;
  std::size_t earlier_meetings = 0;
  Reason obstacle = Reason::none;
};

struct Answer {
  std::size_t lease_offset = 0;
  Reason obstacle = Reason::none;
  bool wants_single_copy = false;
  bool can_single_copy = false;
  bool shares_core = false;
};

class SetUp {
 public:
  SetUp(Premises& premises, int rank) : premises_(premises), rank_(rank) {}

  // The more communicators already hold meetings on this rank, the less space the next one gets for its own.
  Offer offer(std::uint64_t node_key, std::size_t earlier_meetings);
  Answer answer(std::span<const Offer> offers);
  std::variant<Agreement, Reason> conclude(std::span<const Answer> answers);

 private:
  std::span<const int> neighbours() const { return layout_->members(layout_->node_of(rank_)); }
  LeaseMap lease_map() const {
    return {static_cast<int>(neighbours().size()), plan_.fragment_bytes, meetings_};
  }

  Reason attach_neighbours(std::span<const Offer> offers);
  Reason take_lease();
  bool can_read_neighbours() const;
  Timetable make_timetable(const Team& team, std::span<const Answer> answers) const;

  Premises& premises_;
  int rank_;
  Arena* arena_ = nullptr;
  std::unique_ptr<Layout> layout_;
  BundlePlan plan_;
  MeetingPlan meetings_;
  std::vector<int> fragment_hosts_;
  std::vector<const Segment*> segments_;  // By seat.
  std::unique_ptr<Lease> lease_;
};

}  // namespace carpool::runtime
