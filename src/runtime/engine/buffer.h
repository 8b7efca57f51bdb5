// A send or receive buffer as the engine sees it: for each peer, so many bytes at such an address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/engine/network.h"
#include "runtime/shm/stores.h"

namespace carpool::runtime {

struct Block {
  std::uintptr_t start;
  std::size_t bytes;
};

// Access to what the blocks really are: elements of some type, in some kind of memory.
class BlockAccess {
 public:
  virtual void read(int peer, std::size_t offset, std::span<std::byte> to) const = 0;
  virtual void write(int peer, std::size_t offset, std::span<const std::byte> from) const = 0;

  // The block as the network can move it, until it is released. Nothing if another must be released first.
  // Blocks that never travel directly need neither.
  virtual std::optional<Message> acquire(int /*peer*/) const { return std::nullopt; }
  virtual void release(int /*peer*/, std::size_t /*moved_bytes*/) const {}

 protected:
  ~BlockAccess() = default;
};

class Buffer {
 public:
  // `is_plain` says that every block is one piece of host memory, which can be copied directly.
  Buffer(std::span<const Block> blocks, std::size_t largest_block, const BlockAccess& access, bool is_plain)
      : blocks_(blocks), largest_block_(largest_block), access_(&access), is_plain_(is_plain) {}
  // One plain block, which is empty by default.
  explicit Buffer(const Block& block) : blocks_(&block, 1), largest_block_(block.bytes) {}
  Buffer() : Buffer(kEmpty) {}

  std::size_t bytes(int peer) const { return blocks_[peer].bytes; }
  std::size_t largest_block() const { return largest_block_; }

  [[gnu::always_inline]] void read(int peer, std::size_t offset, std::span<std::byte> to) const {
    if (is_plain_) {
      copy_bytes(to.data(), start_of(peer) + offset, to.size());
    } else {
      access_->read(peer, offset, to);
    }
  }

  [[gnu::always_inline]] void write(int peer, std::size_t offset, std::span<const std::byte> from) const {
    if (is_plain_) {
      copy_bytes(start_of(peer) + offset, from.data(), from.size());
    } else {
      access_->write(peer, offset, from);
    }
  }

  // Null unless the block is one piece of host memory.
  std::byte* in_one_piece(int peer) const { return is_plain_ ? start_of(peer) : nullptr; }

  // Null unless the blocks follow each other in host memory.
  const std::byte* in_one_piece(std::span<const int> peers) const {
    std::uintptr_t end = blocks_[peers.front()].start;
    for (const int peer : peers) {
      if (blocks_[peer].start != end) return nullptr;
      end += blocks_[peer].bytes;
    }
    return in_one_piece(peers.front());
  }

  std::optional<Message> acquire(int peer) const { return access_->acquire(peer); }
  void release(int peer, std::size_t moved_bytes) const { access_->release(peer, moved_bytes); }

 private:
  static constexpr Block kEmpty{};

  std::byte* start_of(int peer) const { return reinterpret_cast<std::byte*>(blocks_[peer].start); }

  std::span<const Block> blocks_;
  std::size_t largest_block_;
  const BlockAccess* access_ = nullptr;
  bool is_plain_ = true;
};

}  // namespace carpool::runtime
