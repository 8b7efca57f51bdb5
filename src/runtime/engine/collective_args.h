#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/engine/algorithm.h"
#include "runtime/engine/buffer.h"
#include "runtime/engine/config.h"
#include "runtime/engine/reduce/combiner.h"
#include "runtime/engine/reduce/screen.h"
#include "runtime/engine/signature.h"
#include "runtime/engine/traffic.h"

namespace carpool::runtime {

struct ReductionPlan;

// A block that comes as a message of its own, with the size that its sender gave it.
struct Announcement {
  int peer;
  std::size_t bytes;
};

// The one description of a call, for every collective and form: one rank's arguments in bytes, and what came
// of them.
struct CollectiveArgs {
  CollectiveArgs() = default;
  // One object for both buffers means a call in place.
  CollectiveArgs(const Algorithm& how, const Buffer& from, const Buffer& to, bool are_all_equal = false)
      : algorithm(&how), send(from), receive(to), in_place(&from == &to), are_equal(are_all_equal) {}

  const Algorithm* algorithm = &kAlltoall;
  Buffer send;  // In place it is the same as `receive`.
  Buffer receive;
  bool in_place = false;
  bool are_equal = false;  // Of an all-to-all: all blocks that are sent, on all ranks.
  bool declines = false;   // This rank hands the call back to the MPI.
  int root = 0;
  const Combiner* combiner = nullptr;
  const ReductionPlan* reduction_plan = nullptr;  // Null for Carpool's own order.
  Screen screen;
  bool overwrites_operand = false;
  std::uint32_t floating_point_modes = 0;  // Ranks that differ in these hand the call back.
  std::size_t result_offset = 0;           // Where this rank's part of a reduced vector starts.
  // How long a root waits for the readers of its earlier calls, before it hands this one back.
  std::chrono::nanoseconds patience = std::chrono::nanoseconds::max();
  Config config;

  Traffic traffic;
  Signature signature = 0;  // A refusal hands the call back, or where it cannot, shows that counts differ.
  bool truncated = false;   // A peer sent more than this rank expected.
  std::vector<Announcement> announced;

  // Before the same object describes another call.
  void clear_results() {
    traffic = {};
    signature = 0;
    truncated = false;
    announced.clear();
  }

  bool is_empty_everywhere() const { return are_equal && send.largest_block() == 0; }

  // The sizes by which incoming blocks are routed. Where sizes are by pair, only the sender's count chooses a
  // block's protocol, and the receiver is told.
  const Buffer& expected() const { return are_equal ? send : receive; }

  // MPICH and Open MPI 5 post no receive for an empty block of an Alltoallv, and so miss one that comes.
  void note_overflow(int peer) { truncated |= are_equal || receive.bytes(peer) > 0; }

  // Never writes past the block that the user gave.
  void deliver(int peer, std::size_t offset, std::span<const std::byte> bytes) {
    if (bytes.empty()) return;
    const std::size_t room = receive.bytes(peer);
    if (offset + bytes.size() > room) [[unlikely]] {
      note_overflow(peer);
      bytes = bytes.first(room - std::min(offset, room));
    }
    if (!bytes.empty()) receive.write(peer, offset, bytes);
  }

  void copy_own_block(int from_peer, int to_peer);
};

}  // namespace carpool::runtime
