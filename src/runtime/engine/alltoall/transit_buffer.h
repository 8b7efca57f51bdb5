// Where an agent keeps its district's blocks: a row for each round, with a slot for each member. To the
// exchange that fills it, a member's block for an agent is the slots for all whom that agent serves.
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
  TransitBuffer(const Layout& layout, const Districts& districts, int home);

  // By round.
  std::span<const int> receivers_of(int agent) const {
    return std::span(receivers_).subspan(member_of(agent) * rounds_, rounds_);
  }

  // The memory is held only during a call.
  void open(CollectiveArgs& call, std::size_t slot);
  void close() { slots_ = std::vector<std::byte>(); }

  std::size_t slot() const { return slot_; }
  const Buffer& outgoing() const { return *outgoing_; }
  const Buffer& incoming() const { return *incoming_; }
  std::span<std::byte> row(std::size_t round) const {
    return std::span(slots_).subspan(round * ranks_.size() * slot_, ranks_.size() * slot_);
  }

  // Gives the user a row that an agent of these senders has gathered.
  void deliver(std::span<const int> senders, const std::byte* slots) const;

 private:
  void read(int agent, std::size_t offset, std::span<std::byte> to) const override;
  void write(int sender, std::size_t offset, std::span<const std::byte> from) const override;

  std::size_t member_of(int rank) const { return layout_.place_of(rank) - layout_.place_of(ranks_.front()); }
  void fill_slot(int receiver, std::byte* slot) const;

  const Layout& layout_;
  std::span<const int> ranks_;
  std::size_t rounds_;
  std::vector<int> receivers_;
  std::vector<Block> blocks_;  // By rank, and empty outside the district.

  CollectiveArgs* call_ = nullptr;
  std::size_t slot_ = 0;
  mutable std::vector<std::byte> slots_;
  std::optional<Buffer> outgoing_;
  std::optional<Buffer> incoming_;
};

}  // namespace carpool::runtime
