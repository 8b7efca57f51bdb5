// Spots the calls that the MPI would refuse before it communicates. Those go to the MPI, so that the user's
// error handler gets the MPI's own class and text. A call that the MPI takes must never go there alone. So
// one that Carpool could make counts as invalid only when the MPI itself has refused the like.
#pragma once

#include <algorithm>
#include <optional>

#include "runtime/mpi/collectives/buffer_arguments.h"
#include "runtime/mpi/state/communicator.h"

namespace carpool::runtime {

// A call's arguments as the user gave them.
template <typename SendBlocks, typename ReceiveBlocks = SendBlocks>
struct Arguments {
  BufferArguments<SendBlocks> send{};  // Not to be read in an in-place call.
  BufferArguments<ReceiveBlocks> receive{};
  MPI_Comm comm;
  int root = 0;
  MPI_Op operation{};

  bool in_place() const { return send.start == MPI_IN_PLACE; }
};

// Each collective specializes this with:
//   kAlgorithm
//   decode(...)                     the parameters of the MPI function, in any form, as Arguments
//   validate(call, communicator)    a Validation, which does not communicate unless the call is valid
template <Operation BlockingForm>
struct Decoder;

struct ValidBuffer {
  const Datatype* type = nullptr;  // Null where each block has its own.
  std::size_t largest_block = 0;   // SIZE_MAX if a block's own type has yet to be described.
  int filled_blocks = 0;
  int blocks = 0;
};

// For a buffer that this rank does not use, whose arguments may be anything.
inline ValidBuffer unused_buffer() { return {&kNoElements}; }

// Why a call passes through, or else what has been found out about it.
struct Validation {
  Reason reason_to_pass = Reason::none;
  ValidBuffer send{};
  ValidBuffer receive{};
  SelectionKey key{};  // But for its algorithm and operation.
  bool are_equal = false;
  bool buffers_overlap = false;

  // A decoder may give a derived type that hides these two.
  static OrderRequest* order() { return nullptr; }
  static void describe_more(MpiCall& /*call*/, const auto& /*arguments*/, Communicator& /*communicator*/) {}
};

// Open MPI's checks are all on or all off.
inline bool has_open_mpis_checks(Communicator& communicator) {
  return kIsOpenMpi && communicator.argument_checks().refuses_unequal_own_block(communicator.private_comm());
}

inline bool has_mpichs_alias_check(Communicator& communicator) {
  return !kIsOpenMpi && communicator.argument_checks().refuses_aliased_buffers(communicator.private_comm());
}

template <typename Blocks>
[[gnu::always_inline]] inline std::optional<ValidBuffer> validate_buffer(
    const BufferArguments<Blocks>& buffer, int peers, Communicator& communicator) {
  if (!buffer.blocks.is_given()) return std::nullopt;
  const CountRange counts = buffer.blocks.range(peers);
  if (counts.has_negative) return std::nullopt;
  if (counts.most == 0) {
    // The type of an empty buffer may be anything that the MPI lets through, so it is not queried.
    if (!Datatypes::is_accepted(buffer.type, communicator.private_comm()) &&
        communicator.argument_checks().refuses_empty_blocks_of(buffer.type, communicator.private_comm()))
      return std::nullopt;
    return ValidBuffer{&kNoElements, 0, 0, peers};
  }
  const Datatype* type = communicator.find_type(buffer.type);
  if (type == nullptr) return std::nullopt;
  if (buffer.start == nullptr && type->first_byte == 0 && type->size() > 0) {
    for (int peer = 0; peer < peers; ++peer) {
      if (buffer.blocks.count(peer) > 0 && buffer.blocks.displacement(peer) == 0) return std::nullopt;
    }
  }
  return ValidBuffer{type, static_cast<std::size_t>(counts.most) * type->size(), counts.filled, peers};
}

// Programs make these types afresh for each call, so they are described only if the call is served.
template <HasTypeForEach Blocks>
std::optional<ValidBuffer> validate_buffer(const BufferArguments<Blocks>& buffer, int peers,
                                           Communicator& communicator) {
  if (!buffer.blocks.is_given() || buffer.blocks.types == nullptr) return std::nullopt;
  const CountRange counts = buffer.blocks.range(peers);
  if (counts.has_negative) return std::nullopt;
  const MPI_Datatype* last_accepted = nullptr;
  const Datatype* known = nullptr;
  std::size_t largest_block = 0;
  for (int peer = 0; peer < peers; ++peer) {
    const MPI_Datatype& type = buffer.blocks.types[peer];
    const auto count = static_cast<std::size_t>(buffer.blocks.count(peer));
    // Only Open MPI looks at the type of an empty block.
    if (count == 0 && !kIsOpenMpi) continue;
    if (last_accepted == nullptr || *last_accepted != type) {
      known = communicator.type_cache().peek(type);
      if (known == nullptr && !Datatypes::is_accepted(type, communicator.private_comm())) return std::nullopt;
      last_accepted = &type;
    }
    if (count == 0) continue;
    if (buffer.start == nullptr && buffer.blocks.displacement(peer) == 0 && starts_at_its_origin(type))
      return std::nullopt;
    largest_block = std::max(largest_block, known == nullptr ? SIZE_MAX : count * known->size());
  }
  return ValidBuffer{nullptr, largest_block, counts.filled, peers};
}

// For a buffer that is never in place. MPICH takes any type for an empty one, in the calls that use this.
template <typename Blocks>
std::optional<ValidBuffer> validate_part(BufferArguments<Blocks>& buffer, int blocks,
                                         Communicator& communicator) {
  std::optional<ValidBuffer> valid =
      blocks > 0 ? validate_buffer(buffer, blocks, communicator) : unused_buffer();
  if (!valid && !HasTypeForEach<Blocks> && buffer.blocks.is_given()) {
    const CountRange counts = buffer.blocks.range(blocks);
    if (!counts.has_negative && counts.most == 0 &&
        !communicator.argument_checks().refuses_empty_broadcast_of(buffer.type, communicator.private_comm()))
      valid = {&kNoElements, 0, 0, blocks};
  }
  if (!valid || buffer.start != MPI_IN_PLACE) return valid;
  if (blocks > 0 && (valid->filled_blocks > 0 || has_open_mpis_checks(communicator))) return std::nullopt;
  buffer.start = nullptr;
  return valid;
}

// Whether a buffer is the rank's own block of another, in the way that MPICH refuses.
template <typename Blocks>
bool is_own_block(const BufferArguments<EqualBlocks>& one, const BufferArguments<Blocks>& all,
                  const ValidBuffer& valid, int rank) {
  const std::int64_t count = all.blocks.count(rank);
  const std::uintptr_t address =
      reinterpret_cast<std::uintptr_t>(all.start) +
      static_cast<std::uintptr_t>(all.blocks.displacement(rank)) * valid.type->size();
  return reinterpret_cast<std::uintptr_t>(one.start) == address && one.type == all.type && count != 0 &&
         (Blocks::kAreEqual ? one.blocks.elements == count : one.blocks.elements != 0);
}

// Checks both buffers, which have so many blocks.
[[gnu::always_inline]] inline Validation validate_buffers(const auto& call, int send_blocks,
                                                          int receive_blocks, Communicator& communicator) {
  const std::optional<ValidBuffer> receive = validate_buffer(call.receive, receive_blocks, communicator);
  if (!receive || (call.receive.start == MPI_IN_PLACE &&
                   (receive->filled_blocks > 0 || has_open_mpis_checks(communicator))))
    return {Reason::invalid_argument};
  const std::optional<ValidBuffer> send =
      call.in_place() ? receive : validate_buffer(call.send, send_blocks, communicator);
  if (!send) return {Reason::invalid_argument};
  return {Reason::none, *send, *receive};
}

template <typename Blocks>
[[gnu::always_inline]] inline void list_blocks(BlockList& list, const BufferArguments<Blocks>& buffer,
                                               const ValidBuffer& valid,
                                               [[maybe_unused]] Communicator& communicator) {
  if constexpr (HasTypeForEach<Blocks>) {
    const auto type_of = [&](int peer) {
      MPI_Datatype type = buffer.blocks.types[peer];
      return BlockList::Type{handle_of(type), &communicator.find_cached_type(type)};
    };
    list.list_each(buffer.start, buffer.blocks, type_of, valid.blocks);
  } else {
    list.list(buffer.start, buffer.blocks, {handle_of(buffer.type), valid.type}, valid.largest_block,
              valid.blocks);
  }
}

// Only a call that is served gets its description.
[[gnu::always_inline]] inline void describe_call(MpiCall& call, const auto& arguments, const auto& valid,
                                                 Communicator& communicator) {
  // Longer than a reader that merely shares a core is kept from it.
  constexpr std::chrono::nanoseconds kPatience = std::chrono::milliseconds(100);
  const Algorithm& algorithm = *valid.key.algorithm;
  call.operation = valid.key.operation;
  call.buffers_overlap = valid.buffers_overlap;
  call.args.algorithm = &algorithm;
  call.args.in_place = arguments.in_place();
  call.args.are_equal = valid.are_equal;
  call.args.root = arguments.root;
  call.args.patience = valid.key.may_hand_back() ? kPatience : std::chrono::nanoseconds::max();
  if (!algorithm.has_buffers) return;
  list_blocks(call.receive.list, arguments.receive, valid.receive, communicator);
  if (!arguments.in_place()) list_blocks(call.send.list, arguments.send, valid.send, communicator);
  valid.describe_more(call, arguments, communicator);
}

}  // namespace carpool::runtime
