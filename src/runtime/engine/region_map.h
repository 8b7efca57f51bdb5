// The layout of a rank's region. Control words start as zeros; data buffers are not initialised.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "common/units.h"
#include "runtime/engine/hierarchical/slot_ring.h"
#include "runtime/shm/arena.h"
#include "runtime/shm/event_count.h"

namespace carpool::runtime {

// Tells one neighbour where its block is. Consecutive calls alternate between two sets of mailboxes.
struct alignas(kCacheLine) Mailbox {
  enum State : std::uint8_t {
    inlined,     // The block is in `contents`.
    eager,       // `contents` is its offset in the sender's segment.
    rendezvous,  // `contents` is its address. The receiver replies `copied`, or `piped` if it cannot.
    copied,
    piped,
    direct,  // The block is sent as a message of its own.
  };
  // A flag in the stamp: the sender expects no block in return, and will not read the opposite mailbox.
  static constexpr std::uint64_t kExpectsNothing = 8;
  static constexpr unsigned kStateBits = 4;

  static constexpr std::uint64_t stamp_of(std::uint64_t call, State state) {
    return call << kStateBits | state;
  }
  static constexpr std::uint64_t call_of(std::uint64_t stamp) { return stamp >> kStateBits; }
  static constexpr State state_of(std::uint64_t stamp) { return static_cast<State>(stamp % kExpectsNothing); }

  // Whether this mailbox's sender will read a large block in return. Valid until it has begun to.
  enum class Interest : std::uint8_t { unknown, wanted, unwanted };
  Interest interest_in(std::uint64_t call) const {
    const std::uint64_t now = stamp.load(std::memory_order_acquire);
    if (call_of(now) < call) return Interest::unknown;
    return call_of(now) > call || (now & kExpectsNothing) != 0 ? Interest::unwanted : Interest::wanted;
  }

  std::atomic<std::uint64_t> stamp;
  std::uint64_t bytes;
  std::array<std::byte, kInlineBytes> contents;
};
static_assert(sizeof(Mailbox) == kCacheLine, "A tiny block and its flag must arrive in one cache line");

struct Chunk {
  std::atomic<std::uint32_t> reader;  // The receiver's local rank plus one, or zero when the chunk is free.
  std::uint32_t bytes;
  std::uint64_t block_offset;
  std::uint64_t segment_offset;
};

constexpr std::size_t kPipelineChunks = 8;

struct RegionControl {
  RegionHeader header;
  // The last all-to-all whose blocks from this node have been received, and the last round of a hierarchical
  // collective that has been read.
  alignas(kCacheLine) std::atomic<std::uint64_t> received;
  std::atomic<std::uint64_t> finished;
  // For the stall warning: the calls that this rank has begun and, at local rank 0, the last call reported.
  std::atomic<std::uint64_t> entered;
  std::atomic<std::uint64_t> reported;
  alignas(kCacheLine) std::array<Chunk, kPipelineChunks> chunks;
  // The pipeline's buffer when there is no scratch space. Any call can finish with it alone.
  alignas(kCacheLine) std::array<std::byte, kKiB / 2> spare_pipeline;
};

// These precede a channel's send and receive buffer. See channel.h.
struct alignas(kCacheLine) SendControl {
  std::atomic<std::uint64_t> arrivals;
  std::atomic<std::uint64_t> reserved;
  std::atomic<std::uint64_t> committed;
};
struct alignas(kCacheLine) ReceiveControl {
  std::atomic<std::uint64_t> fragment;
  std::atomic<std::uint32_t> unread;
};
static_assert(sizeof(SendControl) == sizeof(ReceiveControl));

struct RegionMap {
  int node_size;
  std::size_t fragment_bytes;
  HierarchyPlan hierarchy;

  static constexpr std::size_t mailboxes() { return sizeof(RegionControl); }
  constexpr std::size_t events() const {
    return mailboxes() + 2 * sizeof(Mailbox) * static_cast<std::size_t>(node_size);
  }
  constexpr std::size_t slot_ring() const { return events() + EventCount::bytes_for(node_size); }
  constexpr std::size_t result_buffer() const {
    return slot_ring() + SlotRing::bytes_for(hierarchy.slot_area);
  }
  constexpr bool has_result_buffer(int local_rank) const {
    return local_rank == 0 && hierarchy.result_area > 0;
  }
  // Also the size of a region that holds `index` fragments.
  constexpr std::size_t fragment(int local_rank, std::size_t index) const {
    const std::size_t first =
        result_buffer() + (has_result_buffer(local_rank) ? SlotRing::bytes_for(hierarchy.result_area) : 0);
    return first + index * (sizeof(SendControl) + fragment_bytes);
  }
};

}  // namespace carpool::runtime
