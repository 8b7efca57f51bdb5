#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/engine/buffer.h"
#include "runtime/engine/combiner.h"
#include "runtime/engine/config.h"
#include "runtime/engine/traffic.h"

namespace carpool::runtime {

// A block that comes as a message of its own, with the size that its sender gave it.
struct Announcement {
  int peer;
  std::size_t bytes;
};

// One rank's part in one exchange or meeting, and what came of it.
struct CollectiveArgs {
  CollectiveArgs(const Buffer& from, const Buffer& to, bool are_all_equal = false)
      : send(from), receive(to), expected(are_all_equal ? from : to), are_equal(are_all_equal) {}

  const Buffer& send;
  const Buffer& receive;  // The same object in an in-place call.
  // In an Alltoall these are the send sizes, by which incoming blocks are routed too. Where sizes are by
  // pair, only the sender's count chooses a block's protocol, and the receiver is told.
  const Buffer& expected;
  bool are_equal;  // All blocks that are sent, on all ranks.
  Config config;
  Traffic traffic;
  bool truncated = false;  // A peer sent more than this rank expected.
  std::vector<Announcement> announced;
  Signature signature = 0;  // Of a meeting, and the same on all ranks. A refusal leaves the call to the MPI.

  bool in_place() const { return &send == &receive; }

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
