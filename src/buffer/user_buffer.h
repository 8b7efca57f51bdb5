#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/pinned.h"
#include "buffer/datatype.h"
#include "buffer/packing.h"
#include "buffer/side.h"
#include "exchange/buffer.h"

namespace carpool {

// What checking a side has found.
struct Elements {
  const Datatype* type;
  std::int64_t largest_count;

  std::size_t largest_block() const { return static_cast<std::size_t>(largest_count) * type->size(); }
};

// One side of a call in bytes.
class UserBuffer final : BlockAccess, Pinned {
 public:
  // `blocks` has a place for each peer, or none if the side is unused. With `device_copier`, the memory is
  // never touched from here.
  template <typename Blocks>
  UserBuffer(const Side<Blocks>& side, Elements elements, std::span<Block> blocks,
             const MpiNetwork* device_copier)
      : handle_(side.type),
        type_(*elements.type),
        device_copier_(device_copier),
        buffer_(blocks, elements.largest_block(), *this,
                device_copier == nullptr && type_.is_gapless(elements.largest_block())) {
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(side.start) + offset_of_element();
    const auto extent = static_cast<std::uintptr_t>(type_.extent());
    const std::size_t size = type_.size();
    const Blocks given = side.blocks;
    for (int peer = 0; Block & block : blocks) {
      block = {first + static_cast<std::uintptr_t>(given.displacement(peer)) * extent,
               static_cast<std::size_t>(given.count(peer)) * size};
      ++peer;
    }
  }

  const Buffer& in_bytes() const { return buffer_; }

 private:
  void read(const Block& block, std::size_t offset, std::span<std::byte> to) const override;
  void write(const Block& block, std::size_t offset, std::span<const std::byte> from) const override;
  Message message(const Block& block) const override;

  std::uintptr_t offset_of_element() const { return static_cast<std::uintptr_t>(type_.element.offset); }
  void copy(Direction direction, const Block& block, std::size_t offset, std::span<std::byte> packed) const;

  MPI_Datatype handle_;
  const Datatype& type_;
  const MpiNetwork* device_copier_;
  Buffer buffer_;
};

}  // namespace carpool
