#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "exchange/buffer.h"
#include "support/payload.h"

namespace carpool::testing {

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
  static std::byte* start_of(const Block& block) { return reinterpret_cast<std::byte*>(block.start); }

  void read(const Block& block, std::size_t offset, std::span<std::byte> to) const override {
    std::copy_n(start_of(block) + offset, to.size(), to.begin());
  }
  void write(const Block& block, std::size_t offset, std::span<const std::byte> from) const override {
    std::copy(from.begin(), from.end(), start_of(block) + offset);
  }
  Message message(const Block& block) const override { return Message::of({start_of(block), block.bytes}); }

  std::vector<Bytes> contents_;
  std::vector<Block> blocks_;
  std::unique_ptr<Buffer> buffer_;
};

}  // namespace carpool::testing
