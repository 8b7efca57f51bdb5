#include "runtime/engine/alltoall/pipe.h"

#include <algorithm>

namespace carpool::runtime {
namespace {

// A refused try costs about as much as ten chunks of the spare pipe.
constexpr std::size_t kChunksBetweenTries = 256;

std::uint32_t reader_mark(int local_rank) { return static_cast<std::uint32_t>(local_rank) + 1; }

}  // namespace

// The pipe is parked only when it is drained.
PipeWriter::PipeWriter(NodeGroup& group, std::size_t scratch_bytes)
    : group_(group),
      scratch_(group.own_region(), [] { return true; }),
      scratch_bytes_(scratch_bytes),
      read_out_(group.node_size(), SIZE_MAX) {}

void PipeWriter::enqueue(int local_rank) {
  queue_.push_back(local_rank);
  read_out_[local_rank] = 0;
}

bool PipeWriter::advance(CollectiveArgs& call, std::uint64_t call_number) {
  auto& chunks = group_.control(group_.local_rank()).chunks;
  bool moved = false;
  for (std::size_t index = 0; index < chunks.size() && head_ < queue_.size(); ++index) {
    if (chunks[index].reader.load(std::memory_order_acquire) != 0) continue;
    // Chunks that nobody takes would block the pipe for good.
    if (const int local_rank = queue_[head_]; read_out_[local_rank] == 0 && !call.are_equal) {
      const Cell::Interest interest =
          group_.cell(local_rank, group_.local_rank(), call_number).interest_in(call_number);
      if (interest == Cell::Interest::unknown) break;
      if (interest == Cell::Interest::unwanted) {
        read_out_[local_rank] = SIZE_MAX;
        ++head_;
        moved = true;
        continue;
      }
    }
    fill(chunks[index], index, call);
    moved = true;
  }
  if (is_idle() || head_ < queue_.size() || !is_drained()) return moved;

  if (held_bytes_ > 0) scratch_.park();
  queue_.clear();
  head_ = held_bytes_ = chunks_filled_ = 0;
  return true;
}

void PipeWriter::fill(Chunk& chunk, std::size_t index, CollectiveArgs& call) {
  if (held_bytes_ == 0 && chunks_filled_++ % kChunksBetweenTries == 0) try_for_scratch(call);
  const Segment& segment = group_.segment(group_.local_rank());
  const std::span pipe = held_bytes_ > 0 ? std::span(segment.at(scratch_.offset()), held_bytes_)
                                         : group_.control(group_.local_rank()).spare_pipe;
  const std::size_t capacity = pipe.size() / kPipeChunks;

  const int local_rank = queue_[head_];
  const std::size_t offset = read_out_[local_rank];
  const std::size_t left = call.send.bytes(group_.rank(local_rank)) - offset;
  const std::span space = pipe.subspan(index * capacity, std::min(capacity, left));
  call.send.read(group_.rank(local_rank), offset, space);
  call.traffic[Protocol::piped] += space.size();

  chunk.bytes = static_cast<std::uint32_t>(space.size());
  chunk.block_offset = offset;
  chunk.segment_offset = static_cast<std::size_t>(space.data() - segment.at(0));
  chunk.reader.store(reader_mark(local_rank), std::memory_order_release);
  group_.events().notify_rank(local_rank);

  read_out_[local_rank] = space.size() == left ? SIZE_MAX : offset + space.size();
  if (space.size() == left) ++head_;
}

void PipeWriter::try_for_scratch(CollectiveArgs& call) {
  for (const std::size_t bytes : {scratch_bytes_, scratch_bytes_ / 8}) {
    if (!scratch_.try_hold(bytes)) continue;
    held_bytes_ = bytes;
    return;
  }
  call.traffic.note(Fallback::no_bulk_space);
}

bool PipeWriter::is_drained() const {
  const auto& chunks = group_.control(group_.local_rank()).chunks;
  return std::all_of(chunks.begin(), chunks.end(),
                     [](const Chunk& chunk) { return chunk.reader.load(std::memory_order_acquire) == 0; });
}

std::size_t read_pipe(NodeGroup& group, int sender, const PipedBlock& block, CollectiveArgs& call) {
  std::size_t offset = block.delivered;
  for (Chunk& chunk : group.control(sender).chunks) {
    // Once the last chunk is free, the sender may already be filling the pipe for its next call.
    if (offset == block.bytes) break;
    if (chunk.reader.load(std::memory_order_acquire) != reader_mark(group.local_rank())) continue;
    if (chunk.block_offset != offset || offset + chunk.bytes > block.writable) continue;
    call.deliver(group.rank(sender), offset, {group.segment(sender).at(chunk.segment_offset), chunk.bytes});
    offset += chunk.bytes;
    chunk.reader.store(0, std::memory_order_release);
    group.events().notify_rank(sender);
  }
  return offset;
}

}  // namespace carpool::runtime
