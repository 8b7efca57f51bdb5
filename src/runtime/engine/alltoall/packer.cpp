#include "runtime/engine/alltoall/packer.h"

#include <algorithm>
#include <cstring>

namespace carpool::runtime {
namespace {

std::span<const std::byte> block_in_record(const RecordHeader& record, int local_rank, int node_size) {
  const auto* body = reinterpret_cast<const std::byte*>(&record + 1);
  if (record.equal_block_bytes != 0) {
    return {body + static_cast<std::size_t>(local_rank) * record.equal_block_bytes, record.equal_block_bytes};
  }
  const auto* ends = reinterpret_cast<const std::uint32_t*>(body);
  const std::uint32_t start = local_rank == 0 ? 0 : ends[local_rank - 1] % kAnnouncedMark;
  return {reinterpret_cast<const std::byte*>(ends + node_size) + start,
          ends[local_rank] % kAnnouncedMark - start};
}

bool is_announced(const RecordHeader& record, int local_rank) {
  return record.equal_block_bytes == 0 &&
         reinterpret_cast<const std::uint32_t*>(&record + 1)[local_rank] >= kAnnouncedMark;
}

// Records are found one from another, so their cache misses would not overlap. This guesses that all have the
// size of the first, as they usually do.
void prefetch_records(std::span<const std::byte> records, int local_rank, int node_size) {
  constexpr std::size_t kMostOfBlock = 4 * kCacheLine;
  if (records.empty()) return;
  const auto& first = *reinterpret_cast<const RecordHeader*>(records.data());
  const std::span<const std::byte> block = block_in_record(first, local_rank, node_size);
  for (std::size_t offset = 0; offset + first.bytes <= records.size(); offset += first.bytes) {
    prefetch_to_read(&records[offset]);
    prefetch_to_read({block.data() + offset, std::min(block.size(), kMostOfBlock)});
  }
}

}  // namespace

void Packer::start(CollectiveArgs& call, Schedule::Steps steps) {
  call_ = &call;
  steps_ = steps;
  steps_left_ = steps_.size();
  for (std::size_t channel = 0; channel < states_.size(); ++channel) states_[channel].step = channel;
}

bool Packer::advance() {
  bool moved = false;
  for (std::size_t channel = 0; channel < states_.size(); ++channel) {
    if (is_under_way(states_[channel])) moved |= advance(schedule_.channels[channel], states_[channel]);
  }
  return moved;
}

Event Packer::awaited_event() const {
  Event event{Event::bundles};
  for (std::size_t channel = 0; channel < states_.size(); ++channel) {
    const ChannelState& state = states_[channel];
    if (!is_under_way(state)) continue;
    if (!state.has_arrived || state.must_pack) return {Event::room};
    event.from_local_rank = schedule_.channels[channel].leader_local_rank(call_->config);
  }
  return event;
}

bool Packer::advance(const Channel& channel, ChannelState& state) {
  bool moved = false;
  if (!state.has_arrived) {
    if (!channel.is_open(state.sequence)) return false;
    arrive(channel, state);
    moved = true;
  }
  if (state.must_pack) moved |= pack(channel, state);
  if (moved || state.must_pack) notify_leader_if_ready(channel);
  if (state.must_read && channel.has_received(state.sequence, state.fragments_read) &&
      make_safe_to_overwrite(state)) {
    read_fragment(channel, state);
    moved = true;
  }
  if (!state.must_pack && !state.must_read) {
    state = {state.sequence + 1, state.step + states_.size()};
    --steps_left_;
  }
  return moved;
}

void Packer::arrive(const Channel& channel, ChannelState& state) {
  const std::span<const int> ranks = steps_[state.step].ranks;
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
  state.record = {static_cast<std::uint32_t>(record_bytes(static_cast<int>(ranks.size()), payload, equal)),
                  static_cast<std::uint32_t>(group_.local_rank()),
                  static_cast<std::uint32_t>(equal ? first : 0)};
  state.has_arrived = true;
  state.must_pack = payload > 0;
  state.must_read = state.must_pack || !call_->are_equal;
  call_->traffic[Protocol::bundle] += bundled;
  channel.arrive(state.must_pack, state.must_read);
}

bool Packer::pack(const Channel& channel, ChannelState& state) {
  std::byte* record = channel.reserve(state.record.bytes);
  if (record == nullptr) return false;
  if (state.is_staged) {
    std::memcpy(record, staged_record_.data(), state.record.bytes);
    staged_record_ = std::vector<std::byte>();
  } else {
    write_record(state, record);
  }
  channel.commit(state.record.bytes);
  state.must_pack = false;
  return true;
}

void Packer::write_record(const ChannelState& state, std::byte* record) {
  const std::span<const int> ranks = steps_[state.step].ranks;
  new (record) RecordHeader(state.record);
  auto* ends = reinterpret_cast<std::uint32_t*>(record + sizeof(RecordHeader));
  const bool has_ends = state.record.equal_block_bytes == 0;
  auto* blocks = reinterpret_cast<std::byte*>(has_ends ? ends + ranks.size() : ends);
  if (const std::byte* whole = call_->are_equal ? call_->send.in_one_piece(ranks) : nullptr)
    return copy_many_bytes(blocks, whole, ranks.size() * state.record.equal_block_bytes);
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

// In place, the blocks from a node overwrite those for it, which may still be waiting for space. They are
// then packed into a private copy. Only the earliest step may do so: that bounds the memory, and progress of
// the earliest step is enough to avoid a deadlock.
bool Packer::make_safe_to_overwrite(ChannelState& state) {
  if (!call_->in_place || !state.must_pack || state.is_staged) return true;
  if (std::ranges::any_of(states_, [&](const ChannelState& other) { return other.step < state.step; })) {
    return false;
  }
  staged_record_.resize(state.record.bytes);
  write_record(state, staged_record_.data());
  state.is_staged = true;
  return true;
}

void Packer::read_fragment(const Channel& channel, ChannelState& state) {
  const std::span<const int> senders = steps_[state.step].ranks;
  const std::byte* fragment = channel.receive_buffer();
  const FragmentHeader header = *reinterpret_cast<const FragmentHeader*>(fragment);
  prefetch_records({fragment + sizeof header, header.bytes - sizeof header}, group_.local_rank(),
                   group_.node_size());
  for (std::size_t offset = sizeof header; offset < header.bytes;) {
    const auto& record = *reinterpret_cast<const RecordHeader*>(fragment + offset);
    const std::span<const std::byte> block = block_in_record(record, group_.local_rank(), group_.node_size());
    if (is_announced(record, group_.local_rank())) [[unlikely]] {
      std::uint64_t bytes = 0;
      std::memcpy(&bytes, block.data(), kAnnouncementBytes);
      call_->announced.push_back({senders[record.sender_local_rank], bytes});
    } else {
      call_->deliver(senders[record.sender_local_rank], 0, block);
    }
    offset += record.bytes;
  }
  ++state.fragments_read;
  state.must_read = header.is_last == 0;
  if (channel.finish_reading()) group_.events().notify_rank(channel.leader_local_rank(call_->config));
}

void Packer::notify_leader_if_ready(const Channel& channel) {
  const std::optional<Channel::Arrivals> arrivals = channel.all_arrived();
  if (arrivals && channel.ready_fragment(*arrivals))
    group_.events().notify_rank(channel.leader_local_rank(call_->config));
}

}  // namespace carpool::runtime
