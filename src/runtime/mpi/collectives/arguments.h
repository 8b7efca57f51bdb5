// Spots the calls that the MPI would refuse before it communicates. Those go to the MPI, so that the user's
// error handler gets the MPI's own class and text. A call that the MPI takes must never go there alone. So
// one that Carpool could make counts as invalid only when the MPI itself has refused the like.
#pragma once

#include <algorithm>
#include <optional>

#include "runtime/mpi/collectives/buffer_arguments.h"
#include "runtime/mpi/state/communicator.h"

namespace carpool::runtime {

// What checking one side of a call has found.
struct CheckedSide {
  const Datatype* type;       // Null where each block has its own.
  std::size_t largest_block;  // SIZE_MAX if a block's own type has yet to be described.
  bool has_elements;
};

template <typename Blocks>
[[gnu::always_inline]] inline std::optional<CheckedSide> check_side(const Side<Blocks>& side, int peers,
                                                                    Communicator& communicator) {
  if (!side.blocks.is_given()) return std::nullopt;
  const CountRange counts = side.blocks.range(peers);
  if (counts.has_negative) return std::nullopt;
  if (counts.most == 0) {
    // The type of an empty buffer may be anything that the MPI lets through, so it is not queried.
    if (!Datatypes::is_accepted(side.type, communicator.private_comm()) &&
        communicator.process().argument_checks().refuses_empty_blocks_of(side.type,
                                                                         communicator.private_comm()))
      return std::nullopt;
    return CheckedSide{&kNoElements, 0, false};
  }
  const Datatype* type = communicator.process().datatypes().find(side.type, communicator.private_comm());
  if (type == nullptr) return std::nullopt;
  if (side.start == nullptr && type->first_byte == 0 && type->size() > 0) {
    for (int peer = 0; peer < peers; ++peer) {
      if (side.blocks.count(peer) > 0 && side.blocks.displacement(peer) == 0) return std::nullopt;
    }
  }
  return CheckedSide{type, static_cast<std::size_t>(counts.most) * type->size(), true};
}

// Programs make these types afresh for each call, so they are described only if the call is served.
template <HasTypeForEach Blocks>
std::optional<CheckedSide> check_side(const Side<Blocks>& side, int peers, Communicator& communicator) {
  if (!side.blocks.is_given() || side.blocks.types == nullptr) return std::nullopt;
  const CountRange counts = side.blocks.range(peers);
  if (counts.has_negative) return std::nullopt;
  const MPI_Datatype* last_accepted = nullptr;
  const Datatype* known = nullptr;
  std::size_t largest_block = 0;
  for (int peer = 0; peer < peers; ++peer) {
    const MPI_Datatype& type = side.blocks.types[peer];
    const auto count = static_cast<std::size_t>(side.blocks.count(peer));
    // Only Open MPI looks at the type of an empty block.
    if (count == 0 && !kIsOpenMpi) continue;
    if (last_accepted == nullptr || *last_accepted != type) {
      known = communicator.type_cache().peek(type);
      if (known == nullptr && !Datatypes::is_accepted(type, communicator.private_comm())) return std::nullopt;
      last_accepted = &type;
    }
    if (count == 0) continue;
    if (side.start == nullptr && side.blocks.displacement(peer) == 0 && starts_at_its_origin(type))
      return std::nullopt;
    largest_block = std::max(largest_block, known == nullptr ? SIZE_MAX : count * known->size());
  }
  return CheckedSide{nullptr, largest_block, counts.most > 0};
}

template <typename Blocks>
std::size_t bytes_of_block(const Side<Blocks>& side, const CheckedSide& checked, int peer) {
  const auto count = static_cast<std::size_t>(side.blocks.count(peer));
  if constexpr (HasTypeForEach<Blocks>) {
    return count == 0 ? 0 : count * size_of(side.blocks.types[peer]);
  } else {
    return count * checked.type->size();
  }
}

template <typename Blocks>
[[gnu::always_inline]] inline void list_blocks(BlockList& list, const Side<Blocks>& side,
                                               const CheckedSide& checked,
                                               [[maybe_unused]] Communicator& communicator, int peers) {
  if constexpr (HasTypeForEach<Blocks>) {
    const auto describe = [&](MPI_Datatype type) -> const Datatype& {
      return communicator.type_cache().find(type, communicator.process().datatypes(),
                                            communicator.private_comm());
    };
    list.list_each(side, describe, peers);
  } else {
    list.list(side, *checked.type, checked.largest_block, peers);
  }
}

template <typename SendBlocks, typename ReceiveBlocks = SendBlocks>
struct Arguments {
  Side<SendBlocks> send;  // Not to be read in an in-place call.
  Side<ReceiveBlocks> receive;
  MPI_Comm comm;

  bool in_place() const { return send.start == MPI_IN_PLACE; }
  void list_types(int peers, std::vector<MPI_Datatype>& types) const {
    receive.list_types(peers, types);
    if (!in_place()) send.list_types(peers, types);
  }
};

// Open MPI's checks are all on or all off.
inline bool has_open_mpis_checks(Communicator& communicator) {
  return kIsOpenMpi &&
         communicator.process().argument_checks().refuses_unequal_own_block(communicator.private_comm());
}

inline bool has_mpichs_alias_check(Communicator& communicator) {
  return !kIsOpenMpi &&
         communicator.process().argument_checks().refuses_aliased_buffers(communicator.private_comm());
}

struct CheckedArguments {
  CheckedSide send;
  CheckedSide receive;
};

// How many blocks each side has.
struct BlockCounts {
  int send;
  int receive;
};

template <typename CollectiveArgs>
[[gnu::always_inline]] inline std::optional<CheckedArguments> check_sides(const CollectiveArgs& call,
                                                                          BlockCounts peers,
                                                                          Communicator& communicator) {
  const std::optional<CheckedSide> receive = check_side(call.receive, peers.receive, communicator);
  if (!receive) return std::nullopt;
  if (call.receive.start == MPI_IN_PLACE && (receive->has_elements || has_open_mpis_checks(communicator)))
    return std::nullopt;
  const std::optional<CheckedSide> send =
      call.in_place() ? receive : check_side(call.send, peers.send, communicator);
  if (!send) return std::nullopt;
  return CheckedArguments{*send, *receive};
}

template <typename CollectiveArgs>
[[gnu::always_inline]] inline void list_sides(Sides& sides, const CollectiveArgs& call,
                                              const CheckedArguments& checked, BlockCounts peers,
                                              Communicator& communicator) {
  sides.in_place = call.in_place();
  sides.are_equal = sides.overlap = false;
  list_blocks(sides.receive, call.receive, checked.receive, communicator, peers.receive);
  if (!call.in_place()) list_blocks(sides.send, call.send, checked.send, communicator, peers.send);
}

}  // namespace carpool::runtime
