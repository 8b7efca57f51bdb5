// One buffer of a call, copied into private memory. It takes as much memory as that buffer has bytes, so it
// is for the rare cases only: an opaque type, buffers that overlap, and `--verify`.
#pragma once

#include <optional>
#include <vector>

#include "common/non_movable.h"
#include "runtime/memory/copier.h"

namespace carpool::runtime {

class PackedCopy final : BlockAccess, NonMovable {
 public:
  // With room for each block of the list.
  explicit PackedCopy(const BlockList& list);

  const Buffer& in_bytes() const { return buffer_; }

  void read_from(const Buffer& buffer);
  void copy_through(const Copier& copier, Direction direction, const BlockList& list) const;

  struct Difference {
    int peer;  // These two are of the first byte.
    std::size_t offset;
    std::size_t bytes;
  };
  std::optional<Difference> difference_from(const PackedCopy& other) const;

 private:
  std::span<std::byte> block(int peer) const { return {buffer_.in_one_piece(peer), buffer_.bytes(peer)}; }

  void read(int peer, std::size_t offset, std::span<std::byte> to) const override {
    buffer_.read(peer, offset, to);
  }
  void write(int peer, std::size_t offset, std::span<const std::byte> from) const override {
    buffer_.write(peer, offset, from);
  }
  std::optional<Message> acquire(int peer) const override { return Message::of(block(peer)); }

  std::vector<std::byte> bytes_;
  std::vector<Block> blocks_;
  Buffer buffer_;
};

}  // namespace carpool::runtime
