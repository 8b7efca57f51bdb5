#include "exchange/set_up.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "node/single_copy.h"

namespace carpool {
namespace {

template <typename Record>
Reason first_obstacle(std::span<const Record> records) {
  for (const Record& record : records) {
    if (record.obstacle != Reason::none) return record.obstacle;
  }
  return Reason::none;
}

int carriers_agreed(const Layout& layout, int node, std::span<const Answer> answers) {
  const std::span<const int> ranks = layout.members(node);
  const auto sharing =
      std::count_if(ranks.begin(), ranks.end(), [&](int rank) { return answers[rank].shares_core; });
  return carriers_of(layout, node, 2 * sharing >= layout.seats(node));
}

}  // namespace

Arena* Premises::arena() {
  const std::lock_guard lock(mutex_);
  try {
    if (!arena_)
      arena_ =
          std::make_unique<Arena>(segments_, settings_.arena_directory, Staging{settings_.staging_bytes});
    return arena_.get();
  } catch (const Error&) {
    return nullptr;
  }
}

Offer SetUp::offer(std::uint64_t node_key) {
  arena_ = premises_.arena();
  if (arena_ == nullptr) return {node_key, {}, 0, Reason::no_shared_memory};
  return {node_key, arena_->segment().name(), arena_->lease_room()};
}

Answer SetUp::answer(std::span<const Offer> offers) {
  if (const Reason obstacle = first_obstacle(offers); obstacle != Reason::none) return {0, obstacle};

  std::vector<std::uint64_t> node_keys;
  std::vector<std::size_t> lease_room;
  for (const Offer& offer : offers) {
    node_keys.push_back(offer.node_key);
    lease_room.push_back(offer.lease_room);
  }
  const Settings& settings = premises_.settings();
  layout_ = std::make_unique<Layout>(node_keys);
  plan_ = plan_bundles(*layout_, lease_room, {settings.staging_bytes}, settings.bundle_limit);
  if (plan_.block_limit > 0) fragment_hosts_ = fragment_hosts(*layout_, layout_->node_of(rank_), lease_room);

  Reason obstacle = attach_neighbours(offers);
  if (obstacle == Reason::none) obstacle = take_lease();
  if (obstacle != Reason::none) return {0, obstacle};

  std::vector<CpuShare> shares;
  shares.reserve(segments_.size());
  for (const Segment* segment : segments_) shares.push_back(segment->header().cpu_share);
  premises_.cores().consider(arena_->segment().header().cpu_share, shares);
  return {lease_->offset(), Reason::none, settings.single_copy, settings.single_copy && can_read_neighbours(),
          premises_.cores().shared()};
}

Reason SetUp::attach_neighbours(std::span<const Offer> offers) {
  try {
    for (const int rank : neighbours())
      segments_.push_back(&premises_.segments().attach(offers[rank].segment));
    return Reason::none;
  } catch (const Error&) {
    return Reason::no_access;
  }
}

Reason SetUp::take_lease() {
  const LeaseMap map = lease_map();
  const auto hosted = static_cast<std::size_t>(
      std::count(fragment_hosts_.begin(), fragment_hosts_.end(), layout_->seat_of(rank_)));
  Arena::Grant grant = arena_->try_lease(map.fragment(hosted));
  if (!grant.lease) return grant.refusal;
  lease_ = std::move(grant.lease);

  std::byte* start = arena_->segment().at(lease_->offset());
  std::memset(start + sizeof(LeaseHeader), 0, map.fragment(0) - sizeof(LeaseHeader));
  for (std::size_t index = 0; index < hosted; ++index)
    std::memset(start + map.fragment(index), 0, sizeof(Gate));
  return Reason::none;
}

bool SetUp::can_read_neighbours() const {
  return std::all_of(segments_.begin(), segments_.end(), [this](const Segment* segment) {
    const SegmentHeader& header = segment->header();
    return segment == &arena_->segment() ||
           can_read_process(segment->name().process, header.key_address, header.key);
  });
}

std::variant<Agreement, Reason> SetUp::conclude(std::span<const Answer> answers) {
  if (const Reason obstacle = first_obstacle(answers); obstacle != Reason::none) return obstacle;

  Agreement agreement;
  agreement.single_copy = true;
  std::vector<Team::Member> members;
  for (const int rank : neighbours()) {
    const Segment* segment = segments_[members.size()];
    members.push_back({rank, segment, segment->at(answers[rank].lease_offset)});
    agreement.single_copy &= answers[rank].can_single_copy;
  }
  for (const Answer& answer : answers) {
    if (answer.can_single_copy) continue;
    agreement.standing_detours.note(answer.wants_single_copy ? Detour::single_copy_denied
                                                             : Detour::single_copy_off);
  }
  agreement.team =
      std::make_unique<Team>(std::move(members), layout_->seat_of(rank_), std::move(lease_), lease_map());
  agreement.timetable = make_timetable(*agreement.team, answers);
  agreement.layout = std::move(layout_);
  return agreement;
}

Timetable SetUp::make_timetable(const Team& team, std::span<const Answer> answers) const {
  Timetable timetable{plan_, {}, {}};
  if (plan_.block_limit == 0) return timetable;

  const Layout& layout = *layout_;
  const int node = layout.node_of(rank_);
  const int carriers = carriers_agreed(layout, node, answers);
  std::vector<std::size_t> hosted(team.seats());
  const auto next_fragment = [&](int host) { return team.fragment(host, hosted[host]++); };
  for (int lane = 0; lane < lanes_of(layout, node); ++lane) {
    const std::size_t first = 2 * static_cast<std::size_t>(lane);
    std::byte* outgoing = next_fragment(fragment_hosts_[first]);
    std::byte* incoming = next_fragment(fragment_hosts_[first + 1]);
    timetable.lanes.emplace_back(outgoing, incoming, plan_.fragment_bytes, team.seats(), lane % carriers);
  }
  for (int trip = 0; trip < layout.nodes() - 1; ++trip) {
    const int far_node = destination_of_trip(trip, node, layout.nodes());
    const int far_lane = trip_between(far_node, node, layout.nodes()) % lanes_of(layout, far_node);
    const std::span<const int> ranks = layout.members(far_node);
    timetable.trips.push_back({ranks, ranks[far_lane % carriers_agreed(layout, far_node, answers)]});
  }
  return timetable;
}

}  // namespace carpool
