#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "exchange/network.h"

namespace carpool {

// The seam to a user's buffer: for each peer, a block of so many bytes, wherever they really lie.
class Buffer {
 public:
  virtual std::size_t bytes(int peer) const = 0;
  virtual std::size_t largest_block() const = 0;

  virtual void read(int peer, std::size_t offset, std::span<std::byte> to) const = 0;
  virtual void write(int peer, std::size_t offset, std::span<const std::byte> from) const = 0;

  // The start of a block that is one piece of host memory, else null.
  virtual std::byte* in_one_piece(int peer) const = 0;

  // The block as the network can move it with no staging.
  virtual Message message(int peer) const = 0;

 protected:
  ~Buffer() = default;
};

}  // namespace carpool
