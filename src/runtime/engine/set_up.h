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

#include "common/reason.h"
#include "common/settings.h"
#include "common/sys/segment.h"
#include "runtime/engine/team_config.h"
#include "runtime/shm/arena.h"
#include "runtime/shm/oversubscription.h"

namespace carpool::runtime {

// What a rank has on its node, for all its communicators.
class NodeContext : NonMovable {
 public:
  NodeContext(const Settings& settings, Segments& segments)
      : settings_(settings), segments_(segments), cores_(settings.cores) {}

  const Settings& settings() const { return settings_; }
  Segments& segments() { return segments_; }
  OversubscriptionDetector& cores() { return cores_; }

  // Made on first use. Null while it cannot be.
  Arena* arena();

 private:
  const Settings& settings_;
  Segments& segments_;
  OversubscriptionDetector cores_;
  std::mutex mutex_;
  std::unique_ptr<Arena> arena_;
};

struct Offer {
  std::uint64_t node_key = 0;
  SegmentName segment;
  std::size_t region_room = 0;
  std::size_t earlier_teams = 0;
  Reason failure = Reason::none;
};

struct Answer {
  std::size_t region_offset = 0;
  Reason failure = Reason::none;
  bool wants_single_copy = false;
  bool can_single_copy = false;
  bool shares_core = false;
};

class SetUp {
 public:
  SetUp(NodeContext& node_context, int rank) : node_context_(node_context), rank_(rank) {}

  // The more communicators already hold hierarchical collectives on this rank, the less space the next one
  // gets for its own.
  Offer offer(std::uint64_t node_key, std::size_t earlier_teams);
  Answer answer(std::span<const Offer> offers);
  std::variant<TeamConfig, Reason> conclude(std::span<const Answer> answers);

 private:
  std::span<const int> neighbours() const { return layout_->members(layout_->node_of(rank_)); }
  RegionMap region_map() const {
    return {static_cast<int>(neighbours().size()), plan_.fragment_bytes, hierarchy_};
  }

  Reason attach_neighbours(std::span<const Offer> offers);
  Reason take_region();
  bool can_read_neighbours() const;
  Schedule make_schedule(const NodeGroup& group, std::span<const Answer> answers) const;

  NodeContext& node_context_;
  int rank_;
  Arena* arena_ = nullptr;
  std::unique_ptr<Layout> layout_;
  BundlePlan plan_;
  HierarchyPlan hierarchy_;
  std::vector<int> fragment_hosts_;
  std::vector<const Segment*> segments_;  // By local rank.
  std::unique_ptr<Region> region_;
};

}  // namespace carpool::runtime
