#include "runtime/engine/set_up.h"

#include <algorithm>
#include <cstring>

#include "common/error.h"
#include "common/sys/single_copy.h"
#include "common/plan/grid.h"

namespace carpool::runtime {
namespace {

template <typename Record>
Reason first_obstacle(std::span<const Record> records) {
  for (const Record& record : records) {
    if (record.obstacle != Reason::none) return record.obstacle;
  }
  return Reason::none;
}

ByStaffing carriers_agreed(const Layout& layout, int node, std::span<const Answer> answers) {
  const std::span<const int> ranks = layout.members(node);
  const auto sharing =
      std::count_if(ranks.begin(), ranks.end(), [&](int rank) { return answers[rank].shares_core; });
  const bool shares_cores = 2 * sharing >= layout.seats(node);
  return {{carriers_of(layout, node, shares_cores), carriers_of(layout, node, !shares_cores)}};
}

ByStaffing seats_carrying(int lane, ByStaffing carriers) {
  for (int& seat : carriers.values) seat = lane % seat;
  return carriers;
}

std::vector<Timetable::Trip> trips_among(NodeRange range, int node, const Layout& layout,
                                         std::span<const Answer> answers) {
  const int nodes = range.end - range.first;
  std::vector<Timetable::Trip> trips;
  trips.reserve(nodes - 1);
  for (int trip = 0; trip < nodes - 1; ++trip) {
    const int far_node = range.first + destination_of_trip(trip, node - range.first, nodes);
    const int far_lane =
        trip_between(far_node - range.first, node - range.first, nodes) % lanes_of(layout, far_node);
    const std::span<const int> ranks = layout.members(far_node);
    ByStaffing far_carriers = seats_carrying(far_lane, carriers_agreed(layout, far_node, answers));
    for (int& carrier : far_carriers.values) carrier = ranks[carrier];
    trips.push_back({ranks, far_carriers});
  }
  return trips;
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

Offer SetUp::offer(std::uint64_t node_key, std::size_t earlier_meetings) {
  arena_ = premises_.arena();
  if (arena_ == nullptr) return {node_key, {}, 0, 0, Reason::no_shared_memory};
  return {node_key, arena_->segment().name(), arena_->lease_room(), earlier_meetings};
}

Answer SetUp::answer(std::span<const Offer> offers) {
  if (const Reason obstacle = first_obstacle(offers); obstacle != Reason::none) return {0, obstacle};

  std::vector<std::uint64_t> node_keys;
  std::vector<std::size_t> lease_room;
  std::size_t earlier_meetings = 0;
  for (const Offer& offer : offers) {
    earlier_meetings = std::max(earlier_meetings, offer.earlier_meetings);
    node_keys.push_back(offer.node_key);
    lease_room.push_back(offer.lease_room);
  }
  const Settings& settings = premises_.settings();
  layout_ = std::make_unique<Layout>(node_keys);
  plan_ = plan_bundles(*layout_, lease_room, {settings.staging_bytes}, settings.bundle_limit);
  meetings_ = plan_meetings(*layout_, {settings.staging_bytes},
                            *std::min_element(lease_room.begin(), lease_room.end()), earlier_meetings);
  if (plan_.fragment_bytes > 0)
    fragment_hosts_ = fragment_hosts(*layout_, layout_->node_of(rank_), lease_room);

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
  const int seat = layout_->seat_of(rank_);
  const auto hosted =
      static_cast<std::size_t>(std::count(fragment_hosts_.begin(), fragment_hosts_.end(), seat));
  Arena::Grant grant = arena_->try_lease(map.fragment(seat, hosted));
  if (!grant.lease) return grant.refusal;
  lease_ = std::move(grant.lease);

  std::byte* start = arena_->segment().at(lease_->offset());
  std::memset(start + sizeof(LeaseHeader), 0, map.desk() + Desk::kFlagBytes - sizeof(LeaseHeader));
  if (map.has_board(seat)) std::memset(start + map.board(), 0, Desk::kFlagBytes);
  for (std::size_t index = 0; index < hosted; ++index)
    std::memset(start + map.fragment(seat, index), 0, sizeof(Gate));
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
  agreement.meetings = meetings_;
  agreement.layout = std::move(layout_);
  return agreement;
}

Timetable SetUp::make_timetable(const Team& team, std::span<const Answer> answers) const {
  Timetable timetable{plan_};
  if (plan_.fragment_bytes == 0) return timetable;

  const Layout& layout = *layout_;
  const int node = layout.node_of(rank_);
  const ByStaffing carriers = carriers_agreed(layout, node, answers);
  std::vector<std::size_t> hosted(team.seats());
  const auto next_fragment = [&](int host) { return team.fragment(host, hosted[host]++); };
  for (int lane = 0; lane < lanes_of(layout, node); ++lane) {
    const std::size_t first = 2 * static_cast<std::size_t>(lane);
    std::byte* outgoing = next_fragment(fragment_hosts_[first]);
    std::byte* incoming = next_fragment(fragment_hosts_[first + 1]);
    timetable.lanes.emplace_back(outgoing, incoming, plan_.fragment_bytes, team.seats(),
                                 seats_carrying(lane, carriers));
  }
  timetable.trips = trips_among({0, layout.nodes()}, node, layout, answers);
  const Settings& settings = premises_.settings();
  timetable.slot_limit = largest_forwarded_slot(layout, plan_, {settings.staging_bytes}, settings.forwarding);
  if (timetable.slot_limit > 0)
    timetable.district_trips = trips_among(Districts(layout).around(node), node, layout, answers);
  return timetable;
}

}  // namespace carpool::runtime
