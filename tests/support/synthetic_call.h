// One rank's all-to-all without memory for its buffers: a block is computed as it is read, and checked as it
// is written.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "common/non_movable.h"
#include "runtime/engine/collective_args.h"
#include "support/payload.h"

namespace carpool::testing {

using namespace runtime;

class SyntheticCall : NonMovable {
 public:
  // Only the sizes of the blocks matter. `loopback_ranks`, unless zero, is the size of a node that receives
  // its own bundles in place of the others'.
  SyntheticCall(int rank, std::span<const Block> sent, std::span<const Block> received, bool are_equal,
                int loopback_ranks = 0);
  virtual ~SyntheticCall() = default;

  CollectiveArgs& call() { return call_; }
  // Whether every block has arrived whole, once, and with the right bytes.
  bool is_right() const;

 private:
  // Lets a simulation charge time. Direct messages are not copied.
  virtual void have_copied(std::size_t /*bytes*/, bool /*is_read*/) const {}

  void fill(int peer, std::size_t offset, std::span<std::byte> bytes) const;
  void check(int peer, std::size_t offset, std::span<const std::byte> bytes) const;

  class Access final : public BlockAccess {
   public:
    Access(const SyntheticCall& owner, bool are_sent) : owner_(owner), are_sent_(are_sent) {}

    void read(int peer, std::size_t offset, std::span<std::byte> to) const override;
    void write(int peer, std::size_t offset, std::span<const std::byte> from) const override;
    std::optional<Message> acquire(int peer) const override;
    void release(int peer, std::size_t moved_bytes) const override;

   private:
    const SyntheticCall& owner_;
    bool are_sent_;
    mutable std::map<int, Bytes> acquired_;
  };

  int rank_;
  int ranks_;
  int loopback_ranks_;
  Access sent_{*this, true};
  Access received_{*this, false};
  Buffer send_;
  Buffer receive_;
  CollectiveArgs call_;
  // A checksum of the number of bytes received, with a different weight for each sender.
  mutable std::uint64_t received_weight_ = 0;
  mutable bool has_wrong_byte_ = false;
};

}  // namespace carpool::testing
