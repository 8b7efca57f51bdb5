#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "buffer/datatype.h"
#include "buffer/packing.h"
#include "exchange/buffer.h"

namespace carpool {

struct CountRange {
  std::int64_t least;
  std::int64_t most;
};

// The blocks of an Alltoall, in elements.
struct EqualBlocks {
  static constexpr bool kAreEqual = true;
  std::int64_t elements;

  std::int64_t count(int /*peer*/) const { return elements; }
  std::int64_t displacement(int peer) const { return elements * peer; }
  static bool is_given() { return true; }
  CountRange range(int /*peers*/) const { return {elements, elements}; }
  bool has_same_counts(const EqualBlocks& other) const { return elements == other.elements; }
};

// Those of an Alltoallv.
template <typename Count, typename Displacement>
struct ListedBlocks {
  static constexpr bool kAreEqual = false;
  const Count* counts;
  const Displacement* displacements;

  std::int64_t count(int peer) const { return counts[peer]; }
  std::int64_t displacement(int peer) const { return displacements[peer]; }
  bool is_given() const { return counts != nullptr && displacements != nullptr; }
  CountRange range(int peers) const {
    const auto [least, most] = std::minmax_element(counts, counts + peers);
    return {*least, *most};
  }
  bool has_same_counts(const ListedBlocks& other) const { return counts == other.counts; }
};

// The send or the receive arguments of a call.
template <typename Blocks>
struct Side {
  const void* start;
  Blocks blocks;
  MPI_Datatype type;
};

// What checking a side has found.
struct Elements {
  const Datatype* type;
  std::int64_t largest_count;
};

template <typename Blocks>
class UserBuffer final : public Buffer {
 public:
  // With `device_copier`, the memory is never touched from here.
  UserBuffer(const Side<Blocks>& side, Elements elements, const MpiNetwork* device_copier)
      : side_(side),
        type_(*elements.type),
        largest_block_(static_cast<std::size_t>(elements.largest_count) * type_.size()),
        device_copier_(device_copier),
        is_plain_(device_copier == nullptr && type_.is_gapless(largest_block_)) {}

  std::size_t bytes(int peer) const override { return static_cast<std::size_t>(side_.blocks.count(peer)) * type_.size(); }
  std::size_t largest_block() const override { return largest_block_; }

  void read(int peer, std::size_t offset, std::span<std::byte> to) const override {
    if (is_plain_) {
      std::memcpy(to.data(), first_byte(peer) + offset, to.size());
    } else {
      copy({Direction::pack, type_, origin(peer), offset, to});
    }
  }

  void write(int peer, std::size_t offset, std::span<const std::byte> from) const override {
    if (is_plain_) {
      std::memcpy(first_byte(peer) + offset, from.data(), from.size());
    } else {
      copy({Direction::unpack, type_, origin(peer), offset, {const_cast<std::byte*>(from.data()), from.size()}});
    }
  }

  std::byte* in_one_piece(int peer) const override { return is_plain_ ? first_byte(peer) : nullptr; }

  Message message(int peer) const override {
    return {reinterpret_cast<void*>(origin(peer)), side_.blocks.count(peer), &side_.type};
  }

 private:
  std::uintptr_t origin(int peer) const {
    const std::int64_t offset = side_.blocks.displacement(peer) * type_.extent();
    return reinterpret_cast<std::uintptr_t>(side_.start) + static_cast<std::uintptr_t>(offset);
  }

  std::byte* first_byte(int peer) const {
    return reinterpret_cast<std::byte*>(origin(peer) + static_cast<std::uintptr_t>(type_.element.offset));
  }

  void copy(const Packing& packing) const {
    if (device_copier_ != nullptr) {
      copy_through_mpi(packing, *device_copier_);
    } else {
      copy_on_host(packing);
    }
  }

  const Side<Blocks>& side_;
  const Datatype& type_;
  std::size_t largest_block_;
  const MpiNetwork* device_copier_;
  bool is_plain_;
};

}  // namespace carpool
