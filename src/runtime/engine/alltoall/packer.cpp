#include "runtime/engine/alltoall/packer.h"

#include <algorithm>
#include <cstring>

namespace carpool::runtime {
namespace {

std::span<const std::byte> block_in_row(const RowHeader& row, int seat, int seats) {
  const auto* body = reinterpret_cast<const std::byte*>(&row + 1);
  if (row.equal_block_bytes != 0) {
    return {body + static_cast<std::size_t>(seat) * row.equal_block_bytes, row.equal_block_bytes};
  }
  const auto* ends = reinterpret_cast<const std::uint32_t*>(body);
  const std::uint32_t start = seat == 0 ? 0 : ends[seat - 1] % kAnnouncedMark;
  return {reinterpret_cast<const std::byte*>(ends + seats) + start, ends[seat] % kAnnouncedMark - start};
}

bool is_announced(const RowHeader& row, int seat) {
  return row.equal_block_bytes == 0 &&
         reinterpret_cast<const std::uint32_t*>(&row + 1)[seat] >= kAnnouncedMark;
}

// Each row is found from the one before, so their misses in the cache would come one after another. Most
// often they are all like the first.
void prefetch_rows(std::span<const std::byte> rows, int seat, int seats) {
  constexpr std::size_t kMostOfBlock = 4 * kCacheLine;
  if (rows.empty()) return;
  const auto& first = *reinterpret_cast<const RowHeader*>(rows.data());
  const std::span<const std::byte> block = block_in_row(first, seat, seats);
  for (std::size_t offset = 0; offset + first.bytes <= rows.size(); offset += first.bytes) {
    prefetch_to_read(&rows[offset]);
    prefetch_to_read({block.data() + offset, std::min(block.size(), kMostOfBlock)});
  }
}

}  // namespace

Rider::Rider(Team& team, const Timetable& timetable)
    : team_(team), timetable_(timetable), rides_(timetable.lanes.size()) {}

void Rider::start(Call& call, Timetable::Trips trips) {
  call_ = &call;
  trips_ = trips;
  trips_left_ = trips_.size();
  for (std::size_t lane = 0; lane < rides_.size(); ++lane) rides_[lane].trip = lane;
}

bool Rider::advance() {
  bool moved = false;
  for (std::size_t lane = 0; lane < rides_.size(); ++lane) {
    if (is_under_way(rides_[lane])) moved |= advance(timetable_.lanes[lane], rides_[lane]);
  }
  return moved;
}

News Rider::wish() const {
  News wish{News::bundles};
  for (std::size_t lane = 0; lane < rides_.size(); ++lane) {
    const Ride& ride = rides_[lane];
    if (!is_under_way(ride)) continue;
    if (!ride.has_signed || ride.must_board) return {News::room};
    wish.from_seat = timetable_.lanes[lane].carrier_seat(call_->variant);
  }
  return wish;
}

bool Rider::advance(const Lane& lane, Ride& ride) {
  bool moved = false;
  if (!ride.has_signed) {
    if (!lane.is_open(ride.serial)) return false;
    sign(lane, ride);
    moved = true;
  }
  if (ride.must_board) moved |= board(lane, ride);
  if (moved || ride.must_board) call_carrier_if_ready(lane);
  if (ride.must_read && lane.has_arrived(ride.serial, ride.fragments_read) && make_safe_to_overwrite(ride)) {
    read_fragment(lane, ride);
    moved = true;
  }
  if (!ride.must_board && !ride.must_read) {
    ride = {ride.serial + 1, ride.trip + rides_.size()};
    --trips_left_;
  }
  return moved;
}

void Rider::sign(const Lane& lane, Ride& ride) {
  const std::span<const int> ranks = trips_[ride.trip].ranks;
  const std::size_t first = call_->send.bytes(ranks.front());
  std::size_t bundled = call_->are_equal && call_->variant.bundles(first) ? first * ranks.size() : 0;
  std::size_t announcements = 0;
  bool equal = true;
  for (const int rank : ranks.first(call_->are_equal ? 0 : ranks.size())) {
    const std::size_t bytes = call_->send.bytes(rank);
    bundled += call_->variant.bundles(bytes) ? bytes : 0;
    announcements += call_->variant.bundles(bytes) ? 0 : 1;
    equal &= bytes == first && announcements == 0;
  }
  const std::size_t payload = bundled + announcements * kAnnouncementBytes;
  ride.row = {static_cast<std::uint32_t>(row_bytes(static_cast<int>(ranks.size()), payload, equal)),
              static_cast<std::uint32_t>(team_.own_seat()), static_cast<std::uint32_t>(equal ? first : 0)};
  ride.has_signed = true;
  ride.must_board = payload > 0;
  ride.must_read = ride.must_board || !call_->are_equal;
  call_->traffic[Road::bundle] += bundled;
  lane.sign(ride.must_board, ride.must_read);
}

bool Rider::board(const Lane& lane, Ride& ride) {
  std::byte* row = lane.claim(ride.row.bytes);
  if (row == nullptr) return false;
  if (ride.is_staged) {
    std::memcpy(row, staged_row_.data(), ride.row.bytes);
    staged_row_ = std::vector<std::byte>();
  } else {
    write_row(ride, row);
  }
  lane.have_boarded(ride.row.bytes);
  ride.must_board = false;
  return true;
}

void Rider::write_row(const Ride& ride, std::byte* row) {
  const std::span<const int> ranks = trips_[ride.trip].ranks;
  new (row) RowHeader(ride.row);
  auto* ends = reinterpret_cast<std::uint32_t*>(row + sizeof(RowHeader));
  const bool has_ends = ride.row.equal_block_bytes == 0;
  auto* blocks = reinterpret_cast<std::byte*>(has_ends ? ends + ranks.size() : ends);
  if (const std::byte* whole = call_->are_equal ? call_->send.in_one_piece(ranks) : nullptr)
    return copy_many_bytes(blocks, whole, ranks.size() * ride.row.equal_block_bytes);
  std::size_t end = 0;
  for (const int rank : ranks) {
    const std::uint64_t bytes = call_->send.bytes(rank);
    const bool is_bundled = call_->variant.bundles(bytes);
    if (!is_bundled) std::memcpy(blocks + end, &bytes, kAnnouncementBytes);
    if (is_bundled && bytes > 0) call_->send.read(rank, 0, {blocks + end, bytes});
    end += is_bundled ? bytes : kAnnouncementBytes;
    if (has_ends) *ends++ = static_cast<std::uint32_t>(end) | (is_bundled ? 0 : kAnnouncedMark);
  }
}

// In place, blocks from a node overwrite the row for it, which may still be waiting for room. Only the
// earliest trip sets its row aside: that bounds the memory, and the earliest trip is all that must go on.
bool Rider::make_safe_to_overwrite(Ride& ride) {
  if (!call_->in_place() || !ride.must_board || ride.is_staged) return true;
  if (std::any_of(rides_.begin(), rides_.end(), [&](const Ride& other) { return other.trip < ride.trip; })) {
    return false;
  }
  staged_row_.resize(ride.row.bytes);
  write_row(ride, staged_row_.data());
  ride.is_staged = true;
  return true;
}

void Rider::read_fragment(const Lane& lane, Ride& ride) {
  const std::span<const int> senders = trips_[ride.trip].ranks;
  const std::byte* fragment = lane.incoming();
  const FragmentHeader header = *reinterpret_cast<const FragmentHeader*>(fragment);
  prefetch_rows({fragment + sizeof header, header.bytes - sizeof header}, team_.own_seat(), team_.seats());
  for (std::size_t offset = sizeof header; offset < header.bytes;) {
    const auto& row = *reinterpret_cast<const RowHeader*>(fragment + offset);
    const std::span<const std::byte> block = block_in_row(row, team_.own_seat(), team_.seats());
    if (is_announced(row, team_.own_seat())) [[unlikely]] {
      std::uint64_t bytes = 0;
      std::memcpy(&bytes, block.data(), kAnnouncementBytes);
      call_->announced.push_back({senders[row.sender_seat], bytes});
    } else {
      call_->deliver(senders[row.sender_seat], 0, block);
    }
    offset += row.bytes;
  }
  ++ride.fragments_read;
  ride.must_read = header.is_last == 0;
  if (lane.have_read()) team_.bell().call(lane.carrier_seat(call_->variant));
}

void Rider::call_carrier_if_ready(const Lane& lane) {
  const std::optional<Lane::Roll> roll = lane.full_roll();
  if (roll && lane.departure(*roll)) team_.bell().call(lane.carrier_seat(call_->variant));
}

}  // namespace carpool::runtime
