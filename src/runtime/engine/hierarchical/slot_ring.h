// A ring of slots in shared memory, in which one rank posts bytes for all of its node to read, round after
// round.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "common/plan/hierarchy_plan.h"
#include "common/units.h"
#include "runtime/engine/signature.h"

namespace carpool::runtime {

class SlotRing {
  struct alignas(kCacheLine) Slot {
    std::atomic<std::uint64_t> round;
    std::uint32_t bytes;
    Signature signature;
    std::array<std::byte, kInlineBytes> contents;
  };
  static_assert(sizeof(Slot) == kCacheLine);

  static constexpr std::uint64_t kSlots = 8;
  static constexpr std::uint64_t kAreas = 2;

 public:
  // So much at the start must be zeros at first.
  static constexpr std::size_t kFlagBytes = kSlots * sizeof(Slot);
  static constexpr std::size_t bytes_for(std::size_t area) { return kFlagBytes + kAreas * area; }

  // How many rounds a writer may be ahead of its readers. One slot is kept back, to say that they lag.
  static constexpr std::uint64_t lead_for(std::size_t bytes, Signature signature) {
    if (signature == kReadersLag) return kSlots;
    return bytes <= kInlineBytes ? kSlots - 1 : kAreas;
  }

  SlotRing(std::byte* start, std::size_t area) : start_(start), area_(area) {}

  std::span<std::byte> space(std::uint64_t round, std::size_t bytes) const {
    if (bytes <= kInlineBytes) return {slot(round).contents.data(), bytes};
    return {start_ + kFlagBytes + round % kAreas * area_, bytes};
  }

  void post(std::uint64_t round, std::size_t bytes, Signature signature) const {
    slot(round).bytes = static_cast<std::uint32_t>(bytes);
    slot(round).signature = signature;
    slot(round).round.store(round, std::memory_order_release);
  }

  bool has(std::uint64_t round) const { return slot(round).round.load(std::memory_order_acquire) == round; }
  std::span<const std::byte> read(std::uint64_t round) const { return space(round, slot(round).bytes); }
  Signature signature(std::uint64_t round) const { return slot(round).signature; }

 private:
  Slot& slot(std::uint64_t round) const { return reinterpret_cast<Slot*>(start_)[round % kSlots]; }

  std::byte* start_;
  std::size_t area_;
};

}  // namespace carpool::runtime
