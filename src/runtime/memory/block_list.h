// One buffer of a call in bytes: where each block is, and of which type.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/engine/buffer.h"
#include "runtime/memory/datatype.h"
#include "runtime/memory/heap.h"

namespace carpool::runtime {

class BlockList {
 public:
  struct Type {
    TypeHandle handle;
    const Datatype* description;
  };

  // For blocks of one type, of which the largest is known. `given` has each one's count and displacement.
  template <typename Blocks>
  [[gnu::always_inline]] void list(const void* start, const Blocks given, Type type,
                                   std::size_t largest_block, int peers) {
    if (std::ssize(blocks_) != peers || types_.size() != 1) resize(peers, 1);
    const Datatype& element = *type.description;
    has_absolute_addresses_ = start == nullptr;
    types_.front() = type;
    largest_block_ = largest_block;
    is_gapless_ = element.is_gapless(largest_block);
    is_opaque_ = element.is_opaque;
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(start) + element.start_of_element();
    const auto extent = static_cast<std::uintptr_t>(element.extent());
    const std::size_t size = element.size();
    for (int peer = 0; Block & block : blocks_) {
      block = {first + static_cast<std::uintptr_t>(given.displacement(peer)) * extent,
               static_cast<std::size_t>(given.count(peer)) * size};
      ++peer;
    }
  }

  // For blocks with a type each, and displacements in bytes. `type_of` is not asked about an empty block.
  template <typename Blocks>
  void list_each(const void* start, const Blocks& given, const auto& type_of, int peers) {
    resize(peers, peers);
    has_absolute_addresses_ = start == nullptr;
    largest_block_ = 0;
    is_gapless_ = true;
    is_opaque_ = false;
    for (int peer = 0; peer < peers; ++peer) {
      const auto count = static_cast<std::size_t>(given.count(peer));
      types_[peer] = count > 0 ? type_of(peer) : Type{TypeHandle::bytes, &kNoElements};
      const Datatype& element = *types_[peer].description;
      const auto displacement = static_cast<std::uintptr_t>(given.displacement(peer));
      blocks_[peer] = {reinterpret_cast<std::uintptr_t>(start) + displacement + element.start_of_element(),
                       count * element.size()};
      largest_block_ = std::max(largest_block_, blocks_[peer].bytes);
      is_gapless_ &= element.is_gapless(blocks_[peer].bytes);
      is_opaque_ |= element.is_opaque;
    }
  }

  // Turns a block for each edge, or one for them all, into a block for each peer. No peer has two edges.
  void spread(std::span<const int> peer_of_edge, int peers) {
    blocks_.swap(blocks_by_edge_);
    blocks_.assign(peers, {});
    const bool has_one_type = types_.size() == 1;
    if (!has_one_type) {
      types_.swap(types_by_edge_);
      types_.assign(peers, {TypeHandle::bytes, &kNoElements});
    }
    for (std::size_t edge = 0; edge < peer_of_edge.size(); ++edge) {
      if (peer_of_edge[edge] < 0) continue;
      blocks_[peer_of_edge[edge]] = blocks_by_edge_[blocks_by_edge_.size() == 1 ? 0 : edge];
      if (!has_one_type) types_[peer_of_edge[edge]] = types_by_edge_[edge];
    }
  }

  // From now on the user may free the types. `keep_handle` gives a handle that outlives theirs.
  void keep_types(const auto& keep_handle) {
    kept_descriptions_.reserve(types_.size());
    Type last_given{};
    Type last_kept{};
    for (Type& type : types_) {
      if (type.description != last_given.description) {
        last_given = type;
        last_kept = {type.description->size() > 0 ? keep_handle(type.handle) : type.handle,
                     &kept_descriptions_.emplace_back(*type.description)};
      }
      type = last_kept;
    }
  }

  std::span<const Block> blocks() const { return blocks_; }
  const Type& type(int peer) const { return types_[types_.size() == 1 ? 0 : peer]; }
  std::size_t largest_block() const { return largest_block_; }
  bool is_gapless() const { return is_gapless_; }
  bool is_opaque() const { return is_opaque_; }
  bool has_absolute_addresses() const { return has_absolute_addresses_; }

  std::size_t count_of(int peer) const {
    return blocks_[peer].bytes == 0 ? 0 : blocks_[peer].bytes / type(peer).description->size();
  }

  std::uintptr_t origin_of(int peer) const {
    return blocks_[peer].start - type(peer).description->start_of_element();
  }

  // Without absolute addresses, the first block stands for all.
  bool is_surely_on_host() const {
    if (!is_gapless_ || is_opaque_ || has_absolute_addresses_) return false;
    for (const Block& block : blocks_) {
      if (block.bytes > 0) return is_on_heap(block.start);
    }
    return true;
  }

 private:
  void resize(int blocks, int types) {
    blocks_.resize(blocks);
    types_.resize(types);
  }

  std::vector<Block> blocks_;
  std::vector<Type> types_;
  std::vector<Block> blocks_by_edge_;
  std::vector<Type> types_by_edge_;
  std::size_t largest_block_ = 0;
  bool is_gapless_ = true;
  bool is_opaque_ = false;
  bool has_absolute_addresses_ = false;
  std::vector<Datatype> kept_descriptions_;
};

}  // namespace carpool::runtime
