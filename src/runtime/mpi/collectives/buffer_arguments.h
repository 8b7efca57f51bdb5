// The send or the receive arguments of a call, as the user gave them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

struct CountRange {
  bool has_negative;
  std::int64_t most;
  int filled;  // The blocks that are not empty.
};

// The blocks of an Alltoall, in elements.
struct EqualBlocks {
  static constexpr bool kAreEqual = true;
  std::int64_t elements;

  std::int64_t count(int /*peer*/) const { return elements; }
  std::int64_t displacement(int peer) const { return elements * peer; }
  static bool is_given() { return true; }
  CountRange range(int peers) const { return {elements < 0, elements, peers}; }
  bool has_same_counts(const EqualBlocks& other) const { return elements == other.elements; }
};

// Those of an Alltoallv or Allgatherv.
template <typename Count, typename Displacement>
struct ListedBlocks {
  static constexpr bool kAreEqual = false;
  const Count* counts;
  const Displacement* displacements;

  std::int64_t count(int peer) const { return counts[peer]; }
  std::int64_t displacement(int peer) const { return displacements[peer]; }
  bool is_given() const { return counts != nullptr && displacements != nullptr; }
  CountRange range(int peers) const {
    Count least = 0;
    Count most = 0;
    int filled = 0;
    for (int peer = 0; peer < peers; ++peer) {
      least = std::min(least, counts[peer]);
      most = std::max(most, counts[peer]);
      filled += counts[peer] != 0 ? 1 : 0;
    }
    return {least < 0, most, filled};
  }
  bool has_same_counts(const ListedBlocks& other) const { return counts == other.counts; }
};

// Those of an Alltoallw, whose displacements are in bytes.
template <typename Count, typename Displacement>
struct TypedBlocks : ListedBlocks<Count, Displacement> {
  const MPI_Datatype* types;
};

template <typename Blocks>
concept HasTypeForEach = requires(Blocks blocks) {
  blocks.types;
};

template <typename Blocks>
struct BufferArguments {
  const void* start;
  Blocks blocks;
  MPI_Datatype type{};  // Unless the blocks have their own.

  void list_types(int peers, std::vector<MPI_Datatype>& types) const {
    if constexpr (HasTypeForEach<Blocks>) {
      if (blocks.types != nullptr) types.insert(types.end(), blocks.types, blocks.types + peers);
    } else {
      types.push_back(type);
    }
  }
};

}  // namespace carpool::runtime
