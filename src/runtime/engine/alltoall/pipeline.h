// The copy-in/copy-out pipeline, for a large block within the node that allows no single copy. The sender
// copies chunks into shared memory, one receiver after another, while the receiver copies them out.
// Cost: two copies a byte, which overlap.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/node_group.h"
#include "runtime/shm/arena.h"

namespace carpool::runtime {

class PipelineWriter {
 public:
  PipelineWriter(NodeGroup& group, std::size_t scratch_bytes);

  void enqueue(int local_rank);
  bool advance(CollectiveArgs& call, std::uint64_t call_number);  // True if anything moved.
  bool is_idle() const { return queue_.empty(); }

  // How much of the block for this local rank has been copied in, and may be overwritten by an in-place call.
  std::size_t sent_bytes(int local_rank) const { return sent_bytes_[local_rank]; }

 private:
  void fill(Chunk& chunk, std::size_t index, CollectiveArgs& call);
  void try_for_scratch(CollectiveArgs& call);
  bool is_drained() const;

  NodeGroup& group_;
  Scratch scratch_;
  std::size_t scratch_bytes_;
  std::size_t held_bytes_ = 0;
  std::size_t chunks_filled_ = 0;
  std::vector<int> queue_;
  std::size_t head_ = 0;
  std::vector<std::size_t> sent_bytes_;
};

struct PipelinedBlock {
  std::size_t bytes;
  std::size_t delivered;
  std::size_t writable;  // Chunks that end after this offset must wait.
};

// Copies out the block's next chunks. Returns the bytes delivered so far.
std::size_t read_pipeline(NodeGroup& group, int sender, const PipelinedBlock& block, CollectiveArgs& call);

}  // namespace carpool::runtime
