// A channel in shared memory: a send and a receive buffer, each behind its control words. A node's steps use
// it one after another, across calls.
//
// Every local rank arrives at a step, and says whether it will pack a record and whether it will read. It
// then reserves space in the send buffer atomically, so no rank needs another's sizes. A rank that finds too
// little space seals the fragment, and packs into the next one.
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
  struct Arrivals {
    int senders;
    int readers;
  };

  struct Fragment {
    std::uint32_t record_bytes;
    bool is_last;
  };

  Channel(std::byte* send_control, std::byte* receive_control, std::size_t fragment_bytes, int node_size,
          ByLeaderCount leader_local_ranks)
      : send_(reinterpret_cast<SendControl*>(send_control)),
        receive_(reinterpret_cast<ReceiveControl*>(receive_control)),
        record_space_(fragment_bytes - sizeof(FragmentHeader)),
        node_size_(node_size),
        leader_local_ranks_(leader_local_ranks) {}

  int leader_local_rank(const Config& config) const { return leader_local_ranks_[config.leader_count]; }
  std::byte* send_buffer() const { return reinterpret_cast<std::byte*>(send_ + 1); }
  std::byte* receive_buffer() const { return reinterpret_cast<std::byte*>(receive_ + 1); }

  // For every rank. `sequence` counts the channel's steps since the set-up.

  bool is_open(std::uint64_t sequence) const {
    return send_->arrivals.load() >> kSequenceShift == sequence % kFieldRange;
  }

  void arrive(bool sends, bool reads) const {
    send_->arrivals += 1 + (sends ? kFieldRange : 0) + (reads ? kFieldRange * kFieldRange : 0);
  }

  // Where to write a record. Null until the leader has sent the sealed fragment.
  std::byte* reserve(std::size_t bytes) const {
    std::uint64_t reserved = send_->reserved.load();
    while ((reserved & kSealed) == 0) {
      const bool fits = reserved + bytes <= record_space_;
      if (send_->reserved.compare_exchange_weak(reserved, fits ? reserved + bytes : reserved | kSealed)) {
        return fits ? send_buffer() + sizeof(FragmentHeader) + reserved : nullptr;
      }
    }
    return nullptr;
  }

  void commit(std::size_t bytes) const { send_->committed += kOneSender + bytes; }

  bool has_received(std::uint64_t sequence, std::uint32_t fragment) const {
    return receive_->fragment.load(std::memory_order_acquire) == fragment_mark(sequence, fragment);
  }

  // True for the last reader.
  bool finish_reading() const { return --receive_->unread == 0; }

  std::optional<Arrivals> all_arrived() const {
    const std::uint64_t arrivals = send_->arrivals.load();
    if (field(arrivals, 0) != node_size_) return std::nullopt;
    return Arrivals{field(arrivals, 1), field(arrivals, 2)};
  }

  // Nothing until all records that belong in the fragment are committed.
  std::optional<Fragment> ready_fragment(const Arrivals& arrivals) const {
    const std::uint64_t reserved = send_->reserved.load();
    const std::uint64_t committed = send_->committed.load();
    const auto bytes = static_cast<std::uint32_t>(committed);
    if (committed / kOneSender == static_cast<std::uint64_t>(arrivals.senders)) return Fragment{bytes, true};
    if (reserved == (bytes | kSealed)) return Fragment{bytes, false};
    return std::nullopt;
  }

  // For the leader.

  void clear_send_buffer() const {
    send_->committed = send_->committed / kOneSender * kOneSender;
    send_->reserved = 0;
  }

  void open(std::uint64_t sequence) const {
    send_->committed = 0;
    send_->reserved = 0;
    send_->arrivals = sequence << kSequenceShift;
  }

  bool receive_buffer_is_free() const { return receive_->unread == 0; }

  void publish(std::uint64_t sequence, std::uint32_t fragment, int readers) const {
    receive_->unread = static_cast<std::uint32_t>(readers);
    receive_->fragment.store(fragment_mark(sequence, fragment), std::memory_order_release);
  }

 private:
  // `arrivals` has four fields of 16 bits: ranks arrived, senders, readers, and the low bits of the sequence.
  static constexpr std::uint64_t kFieldRange = 1U << 16U;
  static constexpr unsigned kSequenceShift = 48;
  static constexpr std::uint64_t kSealed = std::uint64_t{1} << 63U;
  // `committed` has the step's senders in its high half, and the current fragment's bytes in its low half.
  static constexpr std::uint64_t kOneSender = std::uint64_t{1} << 32U;

  static int field(std::uint64_t arrivals, unsigned index) {
    return static_cast<std::uint16_t>(arrivals >> (16 * index));
  }
  static std::uint64_t fragment_mark(std::uint64_t sequence, std::uint32_t fragment) {
    return sequence * kFieldRange + fragment + 1;
  }

  SendControl* send_;
  ReceiveControl* receive_;
  std::size_t record_space_;
  int node_size_;
  ByLeaderCount leader_local_ranks_;
};

}  // namespace carpool::runtime
