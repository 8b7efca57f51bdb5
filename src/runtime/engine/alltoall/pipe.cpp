#include "runtime/engine/alltoall/pipe.h"

#include <algorithm>

namespace carpool::runtime {
namespace {

// A refused try costs about as much as ten chunks of the spare pipe.
constexpr std::size_t kChunksBetweenTries = 256;

std::uint32_t reader_mark(int seat) { return static_cast<std::uint32_t>(seat) + 1; }

}  // namespace

// The pipe is parked only when it is drained.
PipeWriter::PipeWriter(Team& team, std::size_t bulk_bytes)
    : team_(team),
      bulk_(team.own_lease(), [] { return true; }),
      bulk_bytes_(bulk_bytes),
      read_out_(team.seats(), SIZE_MAX) {}

void PipeWriter::enqueue(int seat) {
  queue_.push_back(seat);
  read_out_[seat] = 0;
}

bool PipeWriter::advance(Call& call, std::uint64_t call_number) {
  auto& chunks = team_.front(team_.own_seat()).chunks;
  bool moved = false;
  for (std::size_t index = 0; index < chunks.size() && head_ < queue_.size(); ++index) {
    if (chunks[index].reader.load(std::memory_order_acquire) != 0) continue;
    // Chunks that nobody takes would block the pipe for good.
    if (const int seat = queue_[head_]; read_out_[seat] == 0 && !call.are_equal) {
      const Cell::Interest interest =
          team_.cell(seat, team_.own_seat(), call_number).interest_in(call_number);
      if (interest == Cell::Interest::unknown) break;
      if (interest == Cell::Interest::unwanted) {
        read_out_[seat] = SIZE_MAX;
        ++head_;
        moved = true;
        continue;
      }
    }
    fill(chunks[index], index, call);
    moved = true;
  }
  if (is_idle() || head_ < queue_.size() || !is_drained()) return moved;

  if (held_bytes_ > 0) bulk_.park();
  queue_.clear();
  head_ = held_bytes_ = chunks_filled_ = 0;
  return true;
}

void PipeWriter::fill(Chunk& chunk, std::size_t index, Call& call) {
  if (held_bytes_ == 0 && chunks_filled_++ % kChunksBetweenTries == 0) try_for_bulk(call);
  const Segment& segment = team_.segment(team_.own_seat());
  const std::span pipe = held_bytes_ > 0 ? std::span(segment.at(bulk_.offset()), held_bytes_)
                                         : team_.front(team_.own_seat()).spare_pipe;
  const std::size_t capacity = pipe.size() / kPipeChunks;

  const int seat = queue_[head_];
  const std::size_t offset = read_out_[seat];
  const std::size_t left = call.send.bytes(team_.rank(seat)) - offset;
  const std::span space = pipe.subspan(index * capacity, std::min(capacity, left));
  call.send.read(team_.rank(seat), offset, space);
  call.traffic[Road::piped] += space.size();

  chunk.bytes = static_cast<std::uint32_t>(space.size());
  chunk.block_offset = offset;
  chunk.segment_offset = static_cast<std::size_t>(space.data() - segment.at(0));
  chunk.reader.store(reader_mark(seat), std::memory_order_release);
  team_.bell().call(seat);

  read_out_[seat] = space.size() == left ? SIZE_MAX : offset + space.size();
  if (space.size() == left) ++head_;
}

void PipeWriter::try_for_bulk(Call& call) {
  for (const std::size_t bytes : {bulk_bytes_, bulk_bytes_ / 8}) {
    if (!bulk_.try_hold(bytes)) continue;
    held_bytes_ = bytes;
    return;
  }
  call.traffic.note(Detour::no_bulk_space);
}

bool PipeWriter::is_drained() const {
  const auto& chunks = team_.front(team_.own_seat()).chunks;
  return std::all_of(chunks.begin(), chunks.end(),
                     [](const Chunk& chunk) { return chunk.reader.load(std::memory_order_acquire) == 0; });
}

std::size_t read_pipe(Team& team, int sender, const PipedBlock& block, Call& call) {
  std::size_t offset = block.delivered;
  for (Chunk& chunk : team.front(sender).chunks) {
    // Once the last chunk is free, the sender may already be filling the pipe for its next call.
    if (offset == block.bytes) break;
    if (chunk.reader.load(std::memory_order_acquire) != reader_mark(team.own_seat())) continue;
    if (chunk.block_offset != offset || offset + chunk.bytes > block.writable) continue;
    call.deliver(team.rank(sender), offset, {team.segment(sender).at(chunk.segment_offset), chunk.bytes});
    offset += chunk.bytes;
    chunk.reader.store(0, std::memory_order_release);
    team.bell().call(sender);
  }
  return offset;
}

}  // namespace carpool::runtime
