#include "runtime/memory/packed_copy.h"

#include <algorithm>
#include <climits>

namespace carpool::runtime {
namespace {

// Calls `copy` with elements and their packed bytes. A block is cut only where an int cannot count it.
template <typename Copy>
void for_each_piece(const BlockList& list, int peer, std::span<std::byte> packed, const Copy& copy) {
  const Datatype& type = *list.type(peer).description;
  if (type.size() > INT_MAX) throw MpiError(MPI_ERR_COUNT);
  for (std::uintptr_t origin = list.origin_of(peer); !packed.empty();) {
    const std::size_t count = std::min<std::size_t>(packed.size(), INT_MAX) / type.size();
    copy(reinterpret_cast<void*>(origin), static_cast<int>(count), packed.data(),
         static_cast<int>(count * type.size()));
    origin += count * static_cast<std::uintptr_t>(type.extent());
    packed = packed.subspan(count * type.size());
  }
}

}  // namespace

PackedCopy::PackedCopy(const BlockList& list)
    : blocks_(list.blocks().begin(), list.blocks().end()),
      buffer_(blocks_, list.largest_block(), *this, true) {
  std::size_t total = 0;
  for (const Block& one : blocks_) total += one.bytes;
  bytes_.resize(total + 1);
  for (auto start = reinterpret_cast<std::uintptr_t>(bytes_.data()); Block & one : blocks_)
    one.start = std::exchange(start, start + one.bytes);
}

void PackedCopy::read_from(const Buffer& buffer) {
  for (int peer = 0; peer < std::ssize(blocks_); ++peer) {
    // A device's memory is read in pieces that an int can count.
    for (std::size_t offset = 0; offset < blocks_[peer].bytes; offset += kGiB)
      buffer.read(peer, offset, block(peer).subspan(offset, std::min(kGiB, blocks_[peer].bytes - offset)));
  }
}

void PackedCopy::pack_by_mpi(const BlockList& list, MPI_Comm comm) {
  for (int peer = 0; peer < std::ssize(blocks_); ++peer) {
    for_each_piece(list, peer, block(peer), [&](void* elements, int count, void* packed, int bytes) {
      int position = 0;
      check(mpi().Pack(elements, count, list.type(peer).handle, packed, bytes, &position, comm));
    });
  }
}

void PackedCopy::unpack_by_mpi(const BlockList& list, MPI_Comm comm) const {
  for (int peer = 0; peer < std::ssize(blocks_); ++peer) {
    for_each_piece(list, peer, block(peer), [&](void* elements, int count, void* packed, int bytes) {
      int position = 0;
      check(mpi().Unpack(packed, bytes, &position, elements, count, list.type(peer).handle, comm));
    });
  }
}

std::optional<PackedCopy::Difference> PackedCopy::difference_from(const PackedCopy& other) const {
  std::optional<Difference> difference;
  if (bytes_ == other.bytes_) return difference;
  for (int peer = 0; peer < std::ssize(blocks_); ++peer) {
    for (std::size_t offset = 0; offset < blocks_[peer].bytes; ++offset) {
      if (block(peer)[offset] == other.block(peer)[offset]) continue;
      if (!difference) difference = {peer, offset, 0};
      ++difference->bytes;
    }
  }
  return difference;
}

}  // namespace carpool::runtime
