#include "runtime/engine/collective_args.h"

#include <array>

namespace carpool::runtime {

void CollectiveArgs::copy_own_block(int from_peer, int to_peer) {
  const std::size_t bytes = std::min(send.bytes(from_peer), receive.bytes(to_peer));
  if (bytes < send.bytes(from_peer)) note_overflow(to_peer);
  if (bytes == 0) return;
  const std::byte* source = send.in_one_piece(from_peer);
  std::byte* destination = receive.in_one_piece(to_peer);
  if (source != nullptr) {
    if (source != destination) receive.write(to_peer, 0, {source, bytes});
  } else if (destination != nullptr) {
    send.read(from_peer, 0, {destination, bytes});
  } else {
    std::array<std::byte, kKiB> bounce;  // The caller may be a coroutine with a small stack.
    for (std::size_t offset = 0; offset < bytes; offset += bounce.size()) {
      const std::span piece(bounce.data(), std::min(bounce.size(), bytes - offset));
      send.read(from_peer, offset, piece);
      receive.write(to_peer, offset, piece);
    }
  }
}

}  // namespace carpool::runtime
