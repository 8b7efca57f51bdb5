#include "buffer/user_buffer.h"

namespace carpool {

void UserBuffer::read(const Block& block, std::size_t offset, std::span<std::byte> to) const {
  copy(Direction::pack, block, offset, to);
}

void UserBuffer::write(const Block& block, std::size_t offset, std::span<const std::byte> from) const {
  copy(Direction::unpack, block, offset, {const_cast<std::byte*>(from.data()), from.size()});
}

Message UserBuffer::message(const Block& block) const {
  const std::size_t count = block.bytes == 0 ? 0 : block.bytes / type_.size();
  return {reinterpret_cast<void*>(block.start - offset_of_element()), static_cast<std::int64_t>(count),
          &handle_};
}

void UserBuffer::copy(Direction direction, const Block& block, std::size_t offset,
                      std::span<std::byte> packed) const {
  const Packing packing{direction, type_, block.start - offset_of_element(), offset, packed};
  if (device_copier_ != nullptr) {
    copy_through_mpi(packing, *device_copier_);
  } else {
    copy_on_host(packing);
  }
}

}  // namespace carpool
