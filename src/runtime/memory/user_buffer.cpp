#include "runtime/memory/user_buffer.h"

#include "runtime/memory/packing.h"

namespace carpool::runtime {

Buffer UserBuffer::stage(Use use, const DeviceAccess* devices, const Copier& copier) {
  discard();
  use_ = use;
  copier_ = &copier;
  if (devices != nullptr && !list.is_opaque()) on_device_ = DeviceBlocks::unless_on_host(list, *devices);
  const Buffer buffer = on_device_ ? Buffer(list.blocks(), list.largest_block(), *this, false) : unstaged();
  if (use != Use::copy && !list.is_opaque()) return buffer;
  // A receive buffer too, so that what no block overwrites stays.
  copy_ = std::make_unique<PackedCopy>(list);
  list.is_opaque() ? copy_->copy_through(copier, Direction::pack, list) : copy_->read_from(buffer);
  on_device_.reset();
  return copy_->in_bytes();
}

std::unique_ptr<PackedCopy> UserBuffer::unstage() {
  if (on_device_) on_device_->finish();
  on_device_.reset();
  if (copy_ && use_ == Use::write) copy_->copy_through(*copier_, Direction::unpack, list);
  if (use_ != Use::copy) copy_.reset();
  return std::move(copy_);
}

void UserBuffer::discard() {
  on_device_.reset();
  copy_.reset();
}

void UserBuffer::read(int peer, std::size_t offset, std::span<std::byte> to) const {
  if (on_device_) return on_device_->read(peer, offset, to);
  copy_on_host({Direction::pack, *list.type(peer).description, list.origin_of(peer), offset, to});
}

void UserBuffer::write(int peer, std::size_t offset, std::span<const std::byte> from) const {
  if (on_device_) return on_device_->write(peer, offset, from);
  copy_on_host({Direction::unpack,
                *list.type(peer).description,
                list.origin_of(peer),
                offset,
                {const_cast<std::byte*>(from.data()), from.size()}});
}

std::optional<Message> UserBuffer::acquire(int peer) const {
  if (on_device_ && on_device_->is_staged(peer)) return on_device_->acquire(peer, direction_of_messages());
  return Message{reinterpret_cast<void*>(list.origin_of(peer)),
                 static_cast<std::int64_t>(list.count_of(peer)), list.type(peer).handle};
}

void UserBuffer::release(int peer, std::size_t moved_bytes) const {
  if (on_device_ && on_device_->is_staged(peer))
    on_device_->release(peer, direction_of_messages(), moved_bytes);
}

}  // namespace carpool::runtime
