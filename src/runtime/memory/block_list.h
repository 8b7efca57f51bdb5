// One side of a call in bytes: where each block is, and of which type.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/engine/buffer.h"
#include "runtime/memory/heap.h"
#include "runtime/mpi/collectives/buffer_arguments.h"
#include "runtime/mpi/datatypes/datatype.h"
#include "runtime/mpi/datatypes/type_contents.h"
#include "runtime/mpi/host/handles.h"

namespace carpool::runtime {

class BlockList {
 public:
  struct Type {
    MPI_Datatype handle;
    const Datatype* description;
  };

  // For blocks of one type, of which the largest is known.
  template <typename Blocks>
  [[gnu::always_inline]] void list(const Side<Blocks>& side, const Datatype& type, std::size_t largest_block,
                                   int peers) {
    if (std::ssize(blocks_) != peers || types_.size() != 1) resize(peers, 1);
    has_absolute_addresses_ = side.start == nullptr;
    types_.front() = {side.type, &type};
    largest_block_ = largest_block;
    is_gapless_ = type.is_gapless(largest_block);
    is_opaque_ = type.is_opaque;
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(side.start) + type.start_of_element();
    const auto extent = static_cast<std::uintptr_t>(type.extent());
    const std::size_t size = type.size();
    const Blocks given = side.blocks;
    for (int peer = 0; Block & block : blocks_) {
      block = {first + static_cast<std::uintptr_t>(given.displacement(peer)) * extent,
               static_cast<std::size_t>(given.count(peer)) * size};
      ++peer;
    }
  }

  // For blocks with a type each, and displacements in bytes. `describe` sees no type of an empty block.
  template <typename Blocks, typename Describe>
  void list_each(const Side<Blocks>& side, const Describe& describe, int peers) {
    resize(peers, peers);
    has_absolute_addresses_ = side.start == nullptr;
    largest_block_ = 0;
    is_gapless_ = true;
    is_opaque_ = false;
    for (int peer = 0; peer < peers; ++peer) {
      const auto count = static_cast<std::size_t>(side.blocks.count(peer));
      const Datatype& type = count > 0 ? describe(side.blocks.types[peer]) : kNoElements;
      types_[peer] = {side.blocks.types[peer], &type};
      const auto displacement = static_cast<std::uintptr_t>(side.blocks.displacement(peer));
      blocks_[peer] = {reinterpret_cast<std::uintptr_t>(side.start) + displacement + type.start_of_element(),
                       count * type.size()};
      largest_block_ = std::max(largest_block_, blocks_[peer].bytes);
      is_gapless_ &= type.is_gapless(blocks_[peer].bytes);
      is_opaque_ |= type.is_opaque;
    }
  }

  // From now on the user may free the types. The MPI's handles are needed for direct messages and
  // for opaque types.
  void keep_types(bool with_handles);

  std::span<const Block> blocks() const { return blocks_; }
  const Type& type(int peer) const { return types_[types_.size() == 1 ? 0 : peer]; }
  std::size_t largest_block() const { return largest_block_; }
  bool is_gapless() const { return is_gapless_; }
  bool is_opaque() const { return is_opaque_; }
  std::size_t count_of(int peer) const {
    return blocks_[peer].bytes == 0 ? 0 : blocks_[peer].bytes / type(peer).description->size();
  }
  bool has_absolute_addresses() const { return has_absolute_addresses_; }
  // Without absolute addresses, the first block stands for all.
  bool is_surely_on_host() const {
    if (!is_gapless_ || is_opaque_ || has_absolute_addresses_) return false;
    for (const Block& block : blocks_) {
      if (block.bytes > 0) return is_on_heap(block.start);
    }
    return true;
  }
  std::uintptr_t origin_of(int peer) const {
    return blocks_[peer].start - type(peer).description->start_of_element();
  }

 private:
  void resize(int blocks, int types) {
    blocks_.resize(blocks);
    types_.resize(types);
  }

  std::vector<Block> blocks_;
  std::vector<Type> types_;
  std::size_t largest_block_ = 0;
  bool is_gapless_ = true;
  bool is_opaque_ = false;
  bool has_absolute_addresses_ = false;
  std::vector<Datatype> kept_descriptions_;
  std::vector<TypeContents> kept_handles_;
};

}  // namespace carpool::runtime
