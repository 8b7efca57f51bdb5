#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "common/non_movable.h"
#include "runtime/engine/buffer.h"
#include "runtime/memory/block_list.h"
#include "runtime/memory/device_blocks.h"
#include "runtime/memory/packed_copy.h"

namespace carpool::runtime {

// The user's memory behind a list of blocks.
class UserBuffer final : BlockAccess, NonMovable {
 public:
  enum class Use : std::uint8_t {
    none,
    read,
    write,
    copy,  // The call works on a copy, and the user's memory stays as it is.
  };

  // Without `devices`, the memory is the host's. Errors on `private_comm` must return.
  [[gnu::always_inline]] UserBuffer(const BlockList& list, Use use, const DeviceAccess* devices,
                                    MPI_Comm private_comm)
      : list_(list),
        use_(use),
        comm_(private_comm),
        buffer_(list.blocks(), list.largest_block(), *this, list.is_gapless()) {
    if (use != Use::none && (devices != nullptr || use == Use::copy || list.is_opaque())) [[unlikely]]
      stage(devices);
  }

  [[gnu::always_inline]] ~UserBuffer() = default;

  const Buffer& in_bytes() const { return buffer_; }

  // Until then, what was written may not have reached the user's memory.
  void finish() {
    if (on_device_) on_device_->finish();
    if (copy_ && use_ == Use::write) copy_->unpack_by_mpi(list_, comm_);
  }

  std::unique_ptr<PackedCopy> take_copy() { return std::move(copy_); }

 private:
  [[gnu::noinline]] void stage(const DeviceAccess* devices);
  Direction messages() const { return use_ == Use::write ? Direction::unpack : Direction::pack; }

  void read(int peer, std::size_t offset, std::span<std::byte> to) const override;
  void write(int peer, std::size_t offset, std::span<const std::byte> from) const override;
  std::optional<Message> acquire(int peer) const override;
  void release(int peer, std::size_t moved_bytes) const override;

  const BlockList& list_;
  Use use_;
  MPI_Comm comm_;
  std::unique_ptr<DeviceBlocks> on_device_;
  std::unique_ptr<PackedCopy> copy_;
  Buffer buffer_;
};

}  // namespace carpool::runtime
