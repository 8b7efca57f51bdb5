#include "runtime/engine/alltoall/transit_buffer.h"

#include <algorithm>
#include <array>

namespace carpool::runtime {

TransitBuffer::TransitBuffer(const Layout& layout, const Districts& districts, int home)
    : layout_(layout),
      ranks_(districts.ranks(home)),
      rounds_(districts.rounds_of(home)),
      receivers_(districts.receivers_of(home)),
      blocks_(*std::max_element(ranks_.begin(), ranks_.end()) + 1) {}

void TransitBuffer::open(CollectiveArgs& call, std::size_t slot) {
  call_ = &call;
  slot_ = slot;
  slots_.resize(rounds_ * ranks_.size() * slot);
  for (const int rank : ranks_) blocks_[rank].bytes = rounds_ * slot;
  const BlockAccess& access = *this;
  outgoing_.emplace(blocks_, rounds_ * slot, access, false);
  incoming_.emplace(blocks_, rounds_ * slot, access, false);
}

// What a block leaves of its slot keeps whatever the bundle held before.
void TransitBuffer::fill_slot(int receiver, std::byte* slot) const {
  const std::size_t bytes = receiver == Districts::kNobody ? 0 : call_->send.bytes(receiver);
  if (!call_->are_equal) *slot++ = static_cast<std::byte>(bytes);
  if (bytes > 0) call_->send.read(receiver, 0, {slot, bytes});
}

// A pipe may cut a slot in two.
void TransitBuffer::read(int agent, std::size_t offset, std::span<std::byte> to) const {
  const int* receiver = &receivers_of(agent)[offset / slot_];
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
  const std::size_t row_bytes = ranks_.size() * slot_;
  std::size_t place = offset / slot_ * row_bytes + member_of(sender) * slot_;
  for (std::size_t skipped = offset % slot_; !from.empty(); skipped = 0, place += row_bytes) {
    const std::size_t bytes = std::min(slot_ - skipped, from.size());
    copy_bytes(&slots_[place + skipped], from.data(), bytes);
    from = from.subspan(bytes);
  }
}

void TransitBuffer::deliver(std::span<const int> senders, const std::byte* slots) const {
  for (const int sender : senders) {
    const std::span slot(slots, slot_);
    call_->deliver(sender, 0,
                   call_->are_equal
                       ? slot
                       : slot.subspan(1, std::min(static_cast<std::size_t>(slot.front()), slot_ - 1)));
    slots += slot_;
  }
}

}  // namespace carpool::runtime
