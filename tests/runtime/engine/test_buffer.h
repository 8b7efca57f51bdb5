#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "runtime/engine/buffer.h"
#include "support/payload.h"

namespace carpool::testing {

using namespace runtime;

// Each block is an allocation of its own, so that AddressSanitizer sees a byte too many.
class TestBuffer final : BlockAccess {
 public:
  TestBuffer(std::vector<Bytes> contents, bool is_plain) : contents_(std::move(contents)) {
    std::size_t largest = 0;
    for (const Bytes& block : contents_) {
      blocks_.push_back({reinterpret_cast<std::uintptr_t>(block.data()), block.size()});
      largest = std::max(largest, block.size());
    }
    buffer_ = std::make_unique<Buffer>(blocks_, largest, static_cast<BlockAccess&>(*this), is_plain);
  }

  const Buffer& buffer() const { return *buffer_; }
  const Bytes& block(int peer) const { return contents_[peer]; }

 private:
  std::byte* start_of(int peer) const { return reinterpret_cast<std::byte*>(blocks_[peer].start); }

  void read(int peer, std::size_t offset, std::span<std::byte> to) const override {
    std::copy_n(start_of(peer) + offset, to.size(), to.begin());
  }
  void write(int peer, std::size_t offset, std::span<const std::byte> from) const override {
    std::copy(from.begin(), from.end(), start_of(peer) + offset);
  }
  // Unless it is plain, only one block can be acquired at a time.
  std::optional<Message> acquire(int peer) const override {
    if (acquired_ > 0 && buffer_->in_one_piece(peer) == nullptr) return std::nullopt;
    ++acquired_;
    return Message::of({start_of(peer), blocks_[peer].bytes});
  }
  void release(int /*peer*/, std::size_t /*moved_bytes*/) const override { --acquired_; }

  std::vector<Bytes> contents_;
  std::vector<Block> blocks_;
  std::unique_ptr<Buffer> buffer_;
  mutable int acquired_ = 0;
};

}  // namespace carpool::testing
