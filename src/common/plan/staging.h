#pragma once

#include <cstddef>

#include "common/units.h"

namespace carpool {

// How a rank's staging memory is divided. The figures are for the default of 8 MiB.
struct Staging {
  std::size_t total;

  // Shared: what communicators region for as long as they live (4 MiB), and what calls try for (2 MiB).
  constexpr std::size_t regions() const { return round_down(total / 2, kCacheLine); }
  constexpr std::size_t scratch() const { return round_down(total / 4, kCacheLine); }

  // What is free before the first region: all but the segment's header.
  static constexpr std::size_t kHeaderBytes = 256;
  constexpr std::size_t first_room() const { return regions() - kHeaderBytes; }

  // Of `room` still free. The last quarter is kept for many regions of the smallest size.
  constexpr std::size_t spare(std::size_t room) const {
    return room > regions() / 4 ? room - regions() / 4 : 0;
  }

  // What one communicator may region. The first gets 1.125 MiB for fragments, which holds 16 x 16 blocks of
  // 4 KiB, and for its hierarchical collectives notes of 32 KiB and a board of 192 KiB.
  constexpr std::size_t fragment_share(std::size_t room) const { return spare(room) / 8 * 3; }
  constexpr std::size_t slot_share(std::size_t room) const { return spare(room) / 96; }
  constexpr std::size_t result_share(std::size_t room) const { return spare(room) / 16; }

  // Shared, out of the scratch: a call's small blocks for its own node (768 KiB), and its pipe (512 KiB).
  constexpr std::size_t outbox() const { return round_down(scratch() / 8 * 3, kCacheLine); }
  constexpr std::size_t pipe() const { return round_down(scratch() / 4, kCacheLine); }

  // Private, for each side of a call on device memory (1 MiB).
  constexpr std::size_t device_window() const { return round_down(total / 8, 4 * kKiB); }
  static constexpr std::size_t kDeviceSlots = 4;

  // Private, during an in-place call: one row of a fragment, and this for direct messages (512 KiB).
  constexpr std::size_t swap_space() const { return total / 16; }

  // Private, during a forwarded call: an agent's depot (1.5 MiB), and the messages that it awaits (512 KiB).
  constexpr std::size_t depot() const { return total / 16 * 3; }
  constexpr std::size_t forwarded_messages() const { return total / 16; }
};

}  // namespace carpool
