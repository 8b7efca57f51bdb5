#include "runtime/engine/alltoall/packer.h"

#include <algorithm>
#include <cstring>

namespace carpool::runtime {
namespace {

std::span<const std::byte> block_in_row(const RowHeader& row, int local_rank, int node_size) {
  const auto* body = reinterpret_cast<const std::byte*>(&row + 1);
  if (row.equal_block_bytes != 0) {
    return {body + static_cast<std::size_t>(local_rank) * row.equal_block_bytes, row.equal_block_bytes};
  }
  const auto* ends = reinterpret_cast<const std::uint32_t*>(body);
  const std::uint32_t start = local_rank == 0 ? 0 : ends[local_rank - 1] % kAnnouncedMark;
  return {reinterpret_cast<const std::byte*>(ends + node_size) + start,
          ends[local_rank] % kAnnouncedMark - start};
}

bool is_announced(const RowHeader& row, int local_rank) {
  return row.equal_block_bytes == 0 &&
         reinterpret_cast<const std::uint32_t*>(&row + 1)[local_rank] >= kAnnouncedMark;
}

// Each row is found from the one before, so their misses in the cache would come one after another. Most
// often they are all like the first.
void prefetch_rows(std::span<const std::byte> rows, int local_rank, int node_size) {
  constexpr std::size_t kMostOfBlock = 4 * kCacheLine;
  if (rows.empty()) return;
  const auto& first = *reinterpret_cast<const RowHeader*>(rows.data());
  const std::span<const std::byte> block = block_in_row(first, local_rank, node_size);
  for (std::size_t offset = 0; offset + first.bytes <= rows.size(); offset += first.bytes) {
    prefetch_to_read(&rows[offset]);
    prefetch_to_read({block.data() + offset, std::min(block.size(), kMostOfBlock)});
  }
}

}  // namespace

Packer::Packer(NodeGroup& group, const Schedule& schedule)
    : group_(group), schedule_(schedule), rides_(schedule.channels.size()) {}

void Packer::start(CollectiveArgs& call, Schedule::Trips trips) {
  call_ = &call;
  trips_ = trips;
  trips_left_ = trips_.size();
  for (std::size_t channel = 0; channel < rides_.size(); ++channel) rides_[channel].trip = channel;
}

bool Packer::advance() {
  bool moved = false;
  for (std::size_t channel = 0; channel < rides_.size(); ++channel) {
    if (is_under_way(rides_[channel])) moved |= advance(schedule_.channels[channel], rides_[channel]);
  }
  return moved;
}

Event Packer::awaited_event() const {
  Event awaited_event{Event::bundles};
  for (std::size_t channel = 0; channel < rides_.size(); ++channel) {
    const Ride& ride = rides_[channel];
    if (!is_under_way(ride)) continue;
    if (!ride.has_signed || ride.must_board) return {Event::room};
    awaited_event.from_local_rank = schedule_.channels[channel].leader_local_rank(call_->config);
  }
  return awaited_event;
}

bool Packer::advance(const Channel& channel, Ride& ride) {
  bool moved = false;
  if (!ride.has_signed) {
    if (!channel.is_open(ride.serial)) return false;
    sign(channel, ride);
    moved = true;
  }
  if (ride.must_board) moved |= board(channel, ride);
  if (moved || ride.must_board) call_leader_if_ready(channel);
  if (ride.must_read && channel.has_arrived(ride.serial, ride.fragments_read) &&
      make_safe_to_overwrite(ride)) {
    read_fragment(channel, ride);
    moved = true;
  }
  if (!ride.must_board && !ride.must_read) {
    ride = {ride.serial + 1, ride.trip + rides_.size()};
    --trips_left_;
  }
  return moved;
}

void Packer::sign(const Channel& channel, Ride& ride) {
  const std::span<const int> ranks = trips_[ride.trip].ranks;
  const std::size_t first = call_->send.bytes(ranks.front());
  std::size_t bundled = call_->are_equal && call_->config.bundles(first) ? first * ranks.size() : 0;
  std::size_t announcements = 0;
  bool equal = true;
  for (const int rank : ranks.first(call_->are_equal ? 0 : ranks.size())) {
    const std::size_t bytes = call_->send.bytes(rank);
    bundled += call_->config.bundles(bytes) ? bytes : 0;
    announcements += call_->config.bundles(bytes) ? 0 : 1;
    equal &= bytes == first && announcements == 0;
  }
  const std::size_t payload = bundled + announcements * kAnnouncementBytes;
  ride.row = {static_cast<std::uint32_t>(row_bytes(static_cast<int>(ranks.size()), payload, equal)),
              static_cast<std::uint32_t>(group_.local_rank()), static_cast<std::uint32_t>(equal ? first : 0)};
  ride.has_signed = true;
  ride.must_board = payload > 0;
  ride.must_read = ride.must_board || !call_->are_equal;
  call_->traffic[Protocol::bundle] += bundled;
  channel.sign(ride.must_board, ride.must_read);
}

bool Packer::board(const Channel& channel, Ride& ride) {
  std::byte* row = channel.claim(ride.row.bytes);
  if (row == nullptr) return false;
  if (ride.is_staged) {
    std::memcpy(row, staged_row_.data(), ride.row.bytes);
    staged_row_ = std::vector<std::byte>();
  } else {
    write_row(ride, row);
  }
  channel.have_boarded(ride.row.bytes);
  ride.must_board = false;
  return true;
}

void Packer::write_row(const Ride& ride, std::byte* row) {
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
    const bool is_bundled = call_->config.bundles(bytes);
    if (!is_bundled) std::memcpy(blocks + end, &bytes, kAnnouncementBytes);
    if (is_bundled && bytes > 0) call_->send.read(rank, 0, {blocks + end, bytes});
    end += is_bundled ? bytes : kAnnouncementBytes;
    if (has_ends) *ends++ = static_cast<std::uint32_t>(end) | (is_bundled ? 0 : kAnnouncedMark);
  }
}

// In place, blocks from a node overwrite the row for it, which may still be waiting for room. Only the
// earliest trip sets its row aside: that bounds the memory, and the earliest trip is all that must go on.
bool Packer::make_safe_to_overwrite(Ride& ride) {
  if (!call_->in_place() || !ride.must_board || ride.is_staged) return true;
  if (std::any_of(rides_.begin(), rides_.end(), [&](const Ride& other) { return other.trip < ride.trip; })) {
    return false;
  }
  staged_row_.resize(ride.row.bytes);
  write_row(ride, staged_row_.data());
  ride.is_staged = true;
  return true;
}

void Packer::read_fragment(const Channel& channel, Ride& ride) {
  const std::span<const int> senders = trips_[ride.trip].ranks;
  const std::byte* fragment = channel.incoming();
  const FragmentHeader header = *reinterpret_cast<const FragmentHeader*>(fragment);
  prefetch_rows({fragment + sizeof header, header.bytes - sizeof header}, group_.local_rank(),
                group_.node_size());
  for (std::size_t offset = sizeof header; offset < header.bytes;) {
    const auto& row = *reinterpret_cast<const RowHeader*>(fragment + offset);
    const std::span<const std::byte> block = block_in_row(row, group_.local_rank(), group_.node_size());
    if (is_announced(row, group_.local_rank())) [[unlikely]] {
      std::uint64_t bytes = 0;
      std::memcpy(&bytes, block.data(), kAnnouncementBytes);
      call_->announced.push_back({senders[row.sender_local_rank], bytes});
    } else {
      call_->deliver(senders[row.sender_local_rank], 0, block);
    }
    offset += row.bytes;
  }
  ++ride.fragments_read;
  ride.must_read = header.is_last == 0;
  if (channel.have_read()) group_.events().notify_rank(channel.leader_local_rank(call_->config));
}

void Packer::call_leader_if_ready(const Channel& channel) {
  const std::optional<Channel::Roll> roll = channel.full_roll();
  if (roll && channel.departure(*roll)) group_.events().notify_rank(channel.leader_local_rank(call_->config));
}

}  // namespace carpool::runtime
