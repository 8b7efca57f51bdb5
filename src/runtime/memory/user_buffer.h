#pragma once

#include <memory>

#include "common/non_movable.h"
#include "runtime/memory/device_blocks.h"
#include "runtime/memory/packed_copy.h"

namespace carpool::runtime {

// A send or receive buffer of the user's. It lets the engine read and write the blocks as bytes, whatever
// their type and memory.
class UserBuffer final : BlockAccess, NonMovable {
 public:
  enum class Use : std::uint8_t {
    read,
    write,
    copy,  // The call works on a copy, and the user's memory stays as it is.
  };

  BlockList list;

  // For host memory of a type that is not opaque.
  Buffer unstaged() const { return {list.blocks(), list.largest_block(), *this, list.is_gapless()}; }

  // For any other, until `unstage` or `discard`. Without `devices`, the memory is the host's.
  Buffer stage(Use use, const DeviceAccess* devices, const Copier& copier);
  // Until then, what was written may not have reached the user's memory. Gives the copy of Use::copy.
  std::unique_ptr<PackedCopy> unstage();
  void discard();

 private:
  Direction direction_of_messages() const { return use_ == Use::write ? Direction::unpack : Direction::pack; }

  void read(int peer, std::size_t offset, std::span<std::byte> to) const override;
  void write(int peer, std::size_t offset, std::span<const std::byte> from) const override;
  std::optional<Message> acquire(int peer) const override;
  void release(int peer, std::size_t moved_bytes) const override;

  Use use_{};
  const Copier* copier_ = nullptr;
  std::unique_ptr<DeviceBlocks> on_device_;
  std::unique_ptr<PackedCopy> copy_;
};

}  // namespace carpool::runtime
