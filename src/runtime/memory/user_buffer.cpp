#include "runtime/memory/user_buffer.h"

#include "runtime/memory/packing.h"

namespace carpool::runtime {

void UserBuffer::stage(const DeviceAccess* devices) {
  if (devices != nullptr && !list_.is_opaque()) on_device_ = DeviceBlocks::unless_on_host(list_, *devices);
  if (on_device_) buffer_ = Buffer(list_.blocks(), list_.largest_block(), *this, false);
  if (use_ != Use::copy && !list_.is_opaque()) return;
  // A receiving side too, so that what no block overwrites stays.
  copy_ = std::make_unique<PackedCopy>(list_);
  list_.is_opaque() ? copy_->pack_by_mpi(list_, comm_) : copy_->read_from(buffer_);
  buffer_ = copy_->in_bytes();
  on_device_.reset();
}

void UserBuffer::read(int peer, std::size_t offset, std::span<std::byte> to) const {
  if (on_device_) return on_device_->read(peer, offset, to);
  copy_on_host({Direction::pack, *list_.type(peer).description, list_.origin_of(peer), offset, to});
}

void UserBuffer::write(int peer, std::size_t offset, std::span<const std::byte> from) const {
  if (on_device_) return on_device_->write(peer, offset, from);
  copy_on_host({Direction::unpack,
                *list_.type(peer).description,
                list_.origin_of(peer),
                offset,
                {const_cast<std::byte*>(from.data()), from.size()}});
}

std::optional<Message> UserBuffer::acquire(int peer) const {
  if (on_device_ && on_device_->is_staged(peer)) return on_device_->acquire(peer, messages());
  return Message{reinterpret_cast<void*>(list_.origin_of(peer)),
                 static_cast<std::int64_t>(list_.count_of(peer)), &list_.type(peer).handle};
}

void UserBuffer::release(int peer, std::size_t moved_bytes) const {
  if (on_device_ && on_device_->is_staged(peer)) on_device_->release(peer, messages(), moved_bytes);
}

}  // namespace carpool::runtime
