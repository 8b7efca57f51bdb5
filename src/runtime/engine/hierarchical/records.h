// How a gather or a scatter carries one rank's block: its size, and then its bytes unless they go directly.
// So only the sender's count chooses the protocol.
#pragma once

#include <cstring>

#include "runtime/engine/hierarchical/hierarchy.h"

namespace carpool::runtime {

class Records {
 public:
  static constexpr std::size_t kHeaderBytes = sizeof(std::uint64_t);

  // The records of a node's ranks fit one slot.
  static bool fit(const TeamConfig& team) {
    return team.hierarchy.slot_bytes() >= kHeaderBytes * team.layout->largest_node_size();
  }

  explicit Records(const Hierarchy& team)
      : limit_(team.plan.slot_bytes() / team.layout.largest_node_size() - kHeaderBytes) {}

  bool goes_directly(std::size_t block_bytes) const { return block_bytes > limit_; }
  std::size_t bytes_for(std::size_t block_bytes) const {
    return kHeaderBytes + (goes_directly(block_bytes) ? 0 : block_bytes);
  }

  // Each of these two moves `space` past one record.
  void write(std::span<std::byte>& space, const Buffer& from, int block, std::uint64_t bytes) const {
    std::memcpy(space.data(), &bytes, kHeaderBytes);
    if (bytes > 0 && !goes_directly(bytes)) from.read(block, 0, space.subspan(kHeaderBytes, bytes));
    space = space.subspan(bytes_for(bytes));
  }

  struct Record {
    std::size_t block_bytes;
    std::span<const std::byte> contents;
  };
  Record read(std::span<const std::byte>& space) const {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, space.data(), kHeaderBytes);
    const Record record{bytes, space.subspan(kHeaderBytes, bytes_for(bytes) - kHeaderBytes)};
    space = space.subspan(bytes_for(bytes));
    return record;
  }

 private:
  std::size_t limit_;
};

}  // namespace carpool::runtime
