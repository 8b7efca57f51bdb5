// The shared state of a channel, on which a node's trips follow each other across calls.
//
// Every rank signs a trip's roll, saying whether it has a row to board and whether it expects one. Boarding
// is a claim on the outgoing fragment, so no rank needs another's sizes. One that finds no room seals the
// fragment, and boards the next.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "common/plan/bundle_plan.h"
#include "runtime/engine/config.h"
#include "runtime/engine/region_map.h"

namespace carpool::runtime {

class Channel {
 public:
  struct Roll {
    int senders;
    int readers;
  };

  struct Departure {
    std::uint32_t row_bytes;
    bool is_last;
  };

  Channel(std::byte* outgoing, std::byte* incoming, std::size_t fragment_bytes, int node_size,
          ByLeaderCount leader_local_ranks)
      : gate_(reinterpret_cast<Gate*>(outgoing)),
        arrival_(reinterpret_cast<Arrival*>(incoming)),
        row_space_(fragment_bytes - sizeof(FragmentHeader)),
        node_size_(node_size),
        leader_local_ranks_(leader_local_ranks) {}

  int leader_local_rank(const Config& config) const { return leader_local_ranks_[config.leader_count]; }
  std::byte* outgoing() const { return reinterpret_cast<std::byte*>(gate_ + 1); }
  std::byte* incoming() const { return reinterpret_cast<std::byte*>(arrival_ + 1); }

  // For every rank. `serial` counts the channel's trips since the set-up.

  bool is_open(std::uint64_t serial) const {
    return gate_->roll.load() >> kSerialShift == serial % kFieldRange;
  }

  void sign(bool sends, bool reads) const {
    gate_->roll += 1 + (sends ? kFieldRange : 0) + (reads ? kFieldRange * kFieldRange : 0);
  }

  // Where to write a row, or null until the leader has emptied the fragment.
  std::byte* claim(std::size_t bytes) const {
    std::uint64_t claimed = gate_->claimed.load();
    while ((claimed & kSealed) == 0) {
      const bool fits = claimed + bytes <= row_space_;
      if (gate_->claimed.compare_exchange_weak(claimed, fits ? claimed + bytes : claimed | kSealed)) {
        return fits ? outgoing() + sizeof(FragmentHeader) + claimed : nullptr;
      }
    }
    return nullptr;
  }

  void have_boarded(std::size_t bytes) const { gate_->boarded += kOneSender + bytes; }

  bool has_arrived(std::uint64_t serial, std::uint32_t fragment) const {
    return arrival_->fragment.load(std::memory_order_acquire) == arrival_mark(serial, fragment);
  }

  // True for the last reader.
  bool have_read() const { return --arrival_->unread == 0; }

  std::optional<Roll> full_roll() const {
    const std::uint64_t roll = gate_->roll.load();
    if (field(roll, 0) != node_size_) return std::nullopt;
    return Roll{field(roll, 1), field(roll, 2)};
  }

  // Whether the outgoing fragment can leave.
  std::optional<Departure> departure(const Roll& roll) const {
    const std::uint64_t claimed = gate_->claimed.load();
    const std::uint64_t boarded = gate_->boarded.load();
    const auto bytes = static_cast<std::uint32_t>(boarded);
    if (boarded / kOneSender == static_cast<std::uint64_t>(roll.senders)) return Departure{bytes, true};
    if (claimed == (bytes | kSealed)) return Departure{bytes, false};
    return std::nullopt;
  }

  // For the leader.

  void empty_outgoing() const {
    gate_->boarded = gate_->boarded / kOneSender * kOneSender;
    gate_->claimed = 0;
  }

  void open(std::uint64_t serial) const {
    gate_->boarded = 0;
    gate_->claimed = 0;
    gate_->roll = serial << kSerialShift;
  }

  bool incoming_is_free() const { return arrival_->unread == 0; }

  void publish(std::uint64_t serial, std::uint32_t fragment, int readers) const {
    arrival_->unread = static_cast<std::uint32_t>(readers);
    arrival_->fragment.store(arrival_mark(serial, fragment), std::memory_order_release);
  }

 private:
  // The roll is four fields of 16 bits: signers, senders, readers, and the low bits of the serial.
  static constexpr std::uint64_t kFieldRange = 1U << 16U;
  static constexpr unsigned kSerialShift = 48;
  static constexpr std::uint64_t kSealed = std::uint64_t{1} << 63U;
  // `boarded` counts the trip's senders above the bytes of the current fragment.
  static constexpr std::uint64_t kOneSender = std::uint64_t{1} << 32U;

  static int field(std::uint64_t roll, unsigned index) {
    return static_cast<std::uint16_t>(roll >> (16 * index));
  }
  static std::uint64_t arrival_mark(std::uint64_t serial, std::uint32_t fragment) {
    return serial * kFieldRange + fragment + 1;
  }

  Gate* gate_;
  Arrival* arrival_;
  std::size_t row_space_;
  int node_size_;
  ByLeaderCount leader_local_ranks_;
};

}  // namespace carpool::runtime
