#include "runtime/engine/alltoall/pipeline.h"

#include <algorithm>

namespace carpool::runtime {
namespace {

// A failed request for scratch space costs about as much as ten chunks of the spare pipeline.
constexpr std::size_t kChunksBetweenTries = 256;

std::uint32_t reader_mark(int local_rank) { return static_cast<std::uint32_t>(local_rank) + 1; }

}  // namespace

// The scratch space is released only when the pipeline is drained, so it never has readers.
PipelineWriter::PipelineWriter(NodeGroup& group, std::size_t scratch_bytes)
    : group_(group),
      scratch_(group.own_region(), [] { return true; }),
      scratch_bytes_(scratch_bytes),
      sent_bytes_(group.node_size(), SIZE_MAX) {}

void PipelineWriter::enqueue(int local_rank) {
  queue_.push_back(local_rank);
  sent_bytes_[local_rank] = 0;
}

bool PipelineWriter::advance(CollectiveArgs& call, std::uint64_t call_number) {
  auto& chunks = group_.control(group_.local_rank()).chunks;
  bool moved = false;
  for (std::size_t index = 0; index < chunks.size() && head_ < queue_.size(); ++index) {
    if (chunks[index].reader.load(std::memory_order_acquire) != 0) continue;
    // Chunks that the receiver never reads would block the pipeline for ever.
    if (const int local_rank = queue_[head_]; sent_bytes_[local_rank] == 0 && !call.are_equal) {
      const Mailbox::Interest interest =
          group_.mailbox(local_rank, group_.local_rank(), call_number).interest_in(call_number);
      if (interest == Mailbox::Interest::unknown) break;
      if (interest == Mailbox::Interest::unwanted) {
        sent_bytes_[local_rank] = SIZE_MAX;
        ++head_;
        moved = true;
        continue;
      }
    }
    fill(chunks[index], index, call);
    moved = true;
  }
  if (is_idle() || head_ < queue_.size() || !is_drained()) return moved;

  if (held_bytes_ > 0) scratch_.release();
  queue_.clear();
  head_ = held_bytes_ = chunks_filled_ = 0;
  return true;
}

void PipelineWriter::fill(Chunk& chunk, std::size_t index, CollectiveArgs& call) {
  if (held_bytes_ == 0 && chunks_filled_++ % kChunksBetweenTries == 0) try_for_scratch(call);
  const Segment& segment = group_.segment(group_.local_rank());
  const std::span pipeline = held_bytes_ > 0 ? std::span(segment.at(scratch_.offset()), held_bytes_)
                                             : group_.control(group_.local_rank()).spare_pipeline;
  const std::size_t capacity = pipeline.size() / kPipelineChunks;

  const int local_rank = queue_[head_];
  const std::size_t offset = sent_bytes_[local_rank];
  const std::size_t left = call.send.bytes(group_.rank(local_rank)) - offset;
  const std::span space = pipeline.subspan(index * capacity, std::min(capacity, left));
  call.send.read(group_.rank(local_rank), offset, space);
  call.traffic[Protocol::piped] += space.size();

  chunk.bytes = static_cast<std::uint32_t>(space.size());
  chunk.block_offset = offset;
  chunk.segment_offset = static_cast<std::size_t>(space.data() - segment.at(0));
  chunk.reader.store(reader_mark(local_rank), std::memory_order_release);
  group_.events().notify_rank(local_rank);

  sent_bytes_[local_rank] = space.size() == left ? SIZE_MAX : offset + space.size();
  if (space.size() == left) ++head_;
}

void PipelineWriter::try_for_scratch(CollectiveArgs& call) {
  for (const std::size_t bytes : {scratch_bytes_, scratch_bytes_ / 8}) {
    if (!scratch_.try_acquire(bytes)) continue;
    held_bytes_ = bytes;
    return;
  }
  call.traffic.note(Fallback::no_bulk_space);
}

bool PipelineWriter::is_drained() const {
  const auto& chunks = group_.control(group_.local_rank()).chunks;
  return std::ranges::all_of(
      chunks, [](const Chunk& chunk) { return chunk.reader.load(std::memory_order_acquire) == 0; });
}

std::size_t read_pipeline(NodeGroup& group, int sender, const PipelinedBlock& block, CollectiveArgs& call) {
  std::size_t offset = block.delivered;
  for (Chunk& chunk : group.control(sender).chunks) {
    // Once the last chunk is free, the sender may already be filling the pipeline for its next call.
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
