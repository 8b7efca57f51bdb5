#include "runtime/engine/alltoall/transit_buffer.h"

#include <algorithm>
#include <array>

namespace carpool::runtime {

TransitBuffer::TransitBuffer(const Layout& layout, const Grid& grid, int own_row)
    : layout_(layout),
      ranks_(grid.ranks(own_row)),
      fan_out_(grid.fan_out(own_row)),
      receivers_(grid.receivers_of(own_row)),
      blocks_(*std::ranges::max_element(ranks_) + 1) {}

void TransitBuffer::open(CollectiveArgs& call, std::size_t slot) {
  call_ = &call;
  slot_ = slot;
  slots_.resize(fan_out_ * ranks_.size() * slot);
  for (const int rank : ranks_) blocks_[rank].bytes = fan_out_ * slot;
  const BlockAccess& access = *this;
  outgoing_.emplace(blocks_, fan_out_ * slot, access, false);
  incoming_.emplace(blocks_, fan_out_ * slot, access, false);
}

// The unused end of a slot keeps whatever the bundle held before.
void TransitBuffer::fill_slot(int receiver, std::byte* slot) const {
  const std::size_t bytes = receiver == Grid::kNobody ? 0 : call_->send.bytes(receiver);
  if (!call_->are_equal) *slot++ = static_cast<std::byte>(bytes);
  if (bytes > 0) call_->send.read(receiver, 0, {slot, bytes});
}

// A chunk of the pipeline may end in the middle of a slot.
void TransitBuffer::read(int proxy, std::size_t offset, std::span<std::byte> to) const {
  const int* receiver = &receivers_of(proxy)[offset / slot_];
  for (std::size_t skipped = offset % slot_; !to.empty(); skipped = 0) {
    const std::size_t bytes = std::min(slot_ - skipped, to.size());
    if (bytes == slot_) {
      fill_slot(*receiver++, to.data());
    } else {
      std::array<std::byte, kLargestSlot> whole{};
      fill_slot(*receiver++, whole.data());
      copy_bytes(to.data(), &whole[skipped], bytes);
    }
    to = to.subspan(bytes);
  }
}

void TransitBuffer::write(int sender, std::size_t offset, std::span<const std::byte> from) const {
  const std::size_t message_bytes = ranks_.size() * slot_;
  std::size_t position = offset / slot_ * message_bytes + column_of(sender) * slot_;
  for (std::size_t skipped = offset % slot_; !from.empty(); skipped = 0, position += message_bytes) {
    const std::size_t bytes = std::min(slot_ - skipped, from.size());
    copy_bytes(&slots_[position + skipped], from.data(), bytes);
    from = from.subspan(bytes);
  }
}

void TransitBuffer::deliver(std::span<const int> senders, const std::byte* slots) const {
  for (const int sender : senders) {
    std::span block(slots, slot_);
    if (!call_->are_equal) block = block.subspan(1, std::min(static_cast<std::size_t>(*slots), slot_ - 1));
    call_->deliver(sender, 0, block);
    slots += slot_;
  }
}

}  // namespace carpool::runtime
