// A large block that cannot be copied once flows through the sender's pipe, a chunk at a time.
// Cost: two copies a byte, which overlap. A sender fills its pipe in the order of its queue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/engine/collective_args.h"
#include "runtime/engine/node_group.h"
#include "runtime/shm/arena.h"

namespace carpool::runtime {

class PipeWriter {
 public:
  PipeWriter(NodeGroup& group, std::size_t scratch_bytes);

  void enqueue(int local_rank);
  bool advance(CollectiveArgs& call, std::uint64_t call_number);  // True if anything moved.
  bool is_idle() const { return queue_.empty(); }

  // How much of the block for this local rank an in-place call may overwrite by now.
  std::size_t read_out(int local_rank) const { return read_out_[local_rank]; }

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
  std::vector<std::size_t> read_out_;
};

struct PipedBlock {
  std::size_t bytes;
  std::size_t delivered;
  std::size_t writable;  // No chunk is taken that ends after this.
};

// Delivers the chunks that continue the block, and gives how much of it is then delivered.
std::size_t read_pipe(NodeGroup& group, int sender, const PipedBlock& block, CollectiveArgs& call);

}  // namespace carpool::runtime
