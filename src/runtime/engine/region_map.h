// What lies where in a rank's region. All of it but the contents of areas and fragments starts as zeros.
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

// Tells one neighbour where its block is. Calls take two sets of cells in turn.
struct alignas(kCacheLine) Cell {
  enum State : std::uint8_t {
    enclosed,   // The block is in `contents`.
    in_outbox,  // `contents` is its offset in the sender's segment.
    offered,    // `contents` is its address. The receiver answers `taken`, or `piped` if it cannot copy it.
    taken,
    piped,
    direct,  // The block is a message of its own.
  };
  // In a stamp: the cell's sender expects nothing from its receiver, and will not look at that one's cell.
  static constexpr std::uint64_t kExpectsNothing = 8;
  static constexpr unsigned kStateBits = 4;

  static constexpr std::uint64_t stamp_of(std::uint64_t call, State state) {
    return call << kStateBits | state;
  }
  static constexpr std::uint64_t call_of(std::uint64_t stamp) { return stamp >> kStateBits; }
  static constexpr State state_of(std::uint64_t stamp) { return static_cast<State>(stamp % kExpectsNothing); }

  // What the cell's sender makes of a large block that it has not yet begun to take.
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
static_assert(sizeof(Cell) == kCacheLine, "A tiny block and its flag must arrive in one cache line");

struct Chunk {
  std::atomic<std::uint32_t> reader;  // The receiver's local rank plus one, or zero when the chunk is free.
  std::uint32_t bytes;
  std::uint64_t block_offset;
  std::uint64_t segment_offset;
};

constexpr std::size_t kPipeChunks = 8;

struct RegionControl {
  RegionHeader header;
  // The last exchange whose blocks from this node are in, and the last round of a meeting that has been read.
  alignas(kCacheLine) std::atomic<std::uint64_t> received;
  std::atomic<std::uint64_t> finished;
  // For the message about a stall: the calls that this rank has begun and, in the first local rank's region,
  // the last one of which somebody has spoken.
  std::atomic<std::uint64_t> entered;
  std::atomic<std::uint64_t> reported;
  alignas(kCacheLine) std::array<Chunk, kPipeChunks> chunks;
  // The pipe when no scratch space is to be had. It suffices to finish any call.
  alignas(kCacheLine) std::array<std::byte, kKiB / 2> spare_pipe;
};

// These stand before a channel's outgoing and incoming fragment. channel.h gives the words their meaning.
struct alignas(kCacheLine) Gate {
  std::atomic<std::uint64_t> roll;
  std::atomic<std::uint64_t> claimed;
  std::atomic<std::uint64_t> boarded;
};
struct alignas(kCacheLine) Arrival {
  std::atomic<std::uint64_t> fragment;
  std::atomic<std::uint32_t> unread;
};
static_assert(sizeof(Gate) == sizeof(Arrival));

struct RegionMap {
  int node_size;
  std::size_t fragment_bytes;
  HierarchyPlan hierarchy;

  static constexpr std::size_t cells() { return sizeof(RegionControl); }
  constexpr std::size_t events() const {
    return cells() + 2 * sizeof(Cell) * static_cast<std::size_t>(node_size);
  }
  constexpr std::size_t slot_ring() const { return events() + EventCount::bytes_for(node_size); }
  constexpr std::size_t board() const { return slot_ring() + SlotRing::bytes_for(hierarchy.slot_area); }
  constexpr bool has_result_buffer(int local_rank) const {
    return local_rank == 0 && hierarchy.result_area > 0;
  }
  // Also the size of a region that hosts `index` fragments.
  constexpr std::size_t fragment(int local_rank, std::size_t index) const {
    const std::size_t first =
        board() + (has_result_buffer(local_rank) ? SlotRing::bytes_for(hierarchy.result_area) : 0);
    return first + index * (sizeof(Gate) + fragment_bytes);
  }
};

}  // namespace carpool::runtime
