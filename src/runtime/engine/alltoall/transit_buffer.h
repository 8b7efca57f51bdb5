// Where a proxy collects its row's blocks: one message for each of its receivers, with a slot for each
// column. For the all-to-all that fills it, a rank's block for a proxy is the slots for all that proxy's
// receivers.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "common/non_movable.h"
#include "common/plan/grid.h"
#include "runtime/engine/collective_args.h"

namespace carpool::runtime {

class TransitBuffer final : BlockAccess, NonMovable {
 public:
  TransitBuffer(const Layout& layout, const Grid& grid, int own_row);

  std::span<const int> receivers_of(int proxy) const {
    return std::span(receivers_).subspan(column_of(proxy) * fan_out_, fan_out_);
  }

  // The memory is held only during a call.
  void open(CollectiveArgs& call, std::size_t slot);
  void close() { slots_ = std::vector<std::byte>(); }

  std::size_t slot() const { return slot_; }
  const Buffer& outgoing() const { return *outgoing_; }
  const Buffer& incoming() const { return *incoming_; }
  std::span<std::byte> message(std::size_t index) const {
    return std::span(slots_).subspan(index * ranks_.size() * slot_, ranks_.size() * slot_);
  }

  // Copies a message from the proxy of these senders into the user's buffer.
  void deliver(std::span<const int> senders, const std::byte* slots) const;

 private:
  void read(int proxy, std::size_t offset, std::span<std::byte> to) const override;
  void write(int sender, std::size_t offset, std::span<const std::byte> from) const override;

  std::size_t column_of(int rank) const { return layout_.index_of(rank) - layout_.index_of(ranks_.front()); }
  void fill_slot(int receiver, std::byte* slot) const;

  const Layout& layout_;
  std::span<const int> ranks_;
  std::size_t fan_out_;
  std::vector<int> receivers_;
  std::vector<Block> blocks_;  // By rank. Empty outside the row.

  CollectiveArgs* call_ = nullptr;
  std::size_t slot_ = 0;
  mutable std::vector<std::byte> slots_;
  std::optional<Buffer> outgoing_;
  std::optional<Buffer> incoming_;
};

}  // namespace carpool::runtime
