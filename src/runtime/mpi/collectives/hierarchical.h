// The decoders of the hierarchical collectives that only move bytes.
#pragma once

#include "runtime/engine/hierarchical/allgather.h"
#include "runtime/engine/hierarchical/barrier.h"
#include "runtime/engine/hierarchical/bcast.h"
#include "runtime/engine/hierarchical/gather.h"
#include "runtime/engine/hierarchical/scatter.h"
#include "runtime/mpi/collectives/arguments.h"

namespace carpool::runtime {

template <>
struct Decoder<Operation::barrier> {
  static constexpr const Algorithm& kAlgorithm = kBarrier;

  static Arguments<EqualBlocks> decode(MPI_Comm comm, auto...) { return {.comm = comm}; }
  static Validation validate(const Arguments<EqualBlocks>& /*call*/, Communicator& /*communicator*/) {
    return {};
  }
};

template <>
struct Decoder<Operation::bcast> {
  static constexpr const Algorithm& kAlgorithm = kBcast;

  static Arguments<EqualBlocks> decode(void* buffer, auto count, MPI_Datatype type, int root, MPI_Comm comm,
                                       auto...) {
    return {.send = {MPI_IN_PLACE, {}}, .receive = {buffer, {count}, type}, .comm = comm, .root = root};
  }

  // An empty one takes its round too, since the root's may not be empty.
  [[gnu::always_inline]] static Validation validate(Arguments<EqualBlocks>& call,
                                                    Communicator& communicator) {
    MPI_Datatype& type = call.receive.type;
    if (call.receive.blocks.elements == 0 && !Datatypes::is_accepted(type, communicator.private_comm()) &&
        !communicator.argument_checks().refuses_empty_broadcast_of(type, communicator.private_comm()))
      type = mpi().byte;
    Validation valid = validate_buffers(call, 1, 1, communicator);
    if (call.root < 0 || call.root >= communicator.size()) return {Reason::invalid_argument};
    // The signature is the size. No program lets counts differ across this limit.
    if (valid.receive.largest_block > INT32_MAX) return {Reason::large_blocks};
    valid.key = {.waits_for_all = false, .own_largest_block = valid.receive.largest_block};
    return valid;
  }
};

class AllgatherDecoder {
 public:
  static constexpr const Algorithm& kAlgorithm = kAllgather;

  [[gnu::always_inline]] static Validation validate(const auto& call, Communicator& communicator) {
    Validation valid = validate_buffers(call, 1, communicator.size(), communicator);
    if (valid.reason_to_pass != Reason::none) return valid;
    if (is_own_block(call.send, call.receive, valid.receive, communicator.rank()) &&
        has_mpichs_alias_check(communicator))
      return {Reason::invalid_argument};
    if (valid.receive.largest_block == 0) return {Reason::empty};
    valid.key.own_largest_block = valid.receive.largest_block;
    return valid;
  }
};

template <>
struct Decoder<Operation::allgather> : AllgatherDecoder {
  static Arguments<EqualBlocks> decode(const void* send, auto send_count, MPI_Datatype send_type,
                                       void* receive, auto receive_count, MPI_Datatype receive_type,
                                       MPI_Comm comm, auto...) {
    return {{send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm};
  }
};

template <>
struct Decoder<Operation::allgatherv> : AllgatherDecoder {
  template <typename Count, typename Displacement>
  static Arguments<EqualBlocks, ListedBlocks<Count, Displacement>> decode(
      const void* send, Count send_count, MPI_Datatype send_type, void* receive, const Count* counts,
      const Displacement* displacements, MPI_Datatype receive_type, MPI_Comm comm, auto...) {
    return {{send, {send_count}, send_type}, {receive, {counts, displacements}, receive_type}, comm};
  }
};

// Checks a call in which the root has a block for each rank in `all`, and every rank one in `own`. The root's
// own may be in place.
inline Validation validate_rooted(BufferArguments<EqualBlocks>& own, auto& all, int root,
                                  Communicator& communicator) {
  if (root < 0 || root >= communicator.size()) return {Reason::invalid_argument};
  const bool is_root = communicator.rank() == root;
  const bool in_place = is_root && own.start == MPI_IN_PLACE;
  if (in_place) own = {nullptr, {0}, mpi().byte};
  const std::optional<ValidBuffer> valid_own = validate_part(own, 1, communicator);
  const std::optional<ValidBuffer> valid_all =
      validate_part(all, is_root ? communicator.size() : 0, communicator);
  if (!valid_own || !valid_all ||
      (is_root && is_own_block(own, all, *valid_all, root) && has_mpichs_alias_check(communicator)))
    return {Reason::invalid_argument};
  return {Reason::none, *valid_own, *valid_all, {.waits_for_all = false}};
}

struct GatherDecoder {
  static constexpr const Algorithm& kAlgorithm = kGather;

  static Validation validate(auto& call, Communicator& communicator) {
    return validate_rooted(call.send, call.receive, call.root, communicator);
  }
};

template <>
struct Decoder<Operation::gather> : GatherDecoder {
  static Arguments<EqualBlocks> decode(const void* send, auto send_count, MPI_Datatype send_type,
                                       void* receive, auto receive_count, MPI_Datatype receive_type, int root,
                                       MPI_Comm comm, auto...) {
    return {{send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm, root};
  }
};

template <>
struct Decoder<Operation::gatherv> : GatherDecoder {
  template <typename Count, typename Displacement>
  static Arguments<EqualBlocks, ListedBlocks<Count, Displacement>> decode(
      const void* send, Count send_count, MPI_Datatype send_type, void* receive, const Count* counts,
      const Displacement* displacements, MPI_Datatype receive_type, int root, MPI_Comm comm, auto...) {
    return {{send, {send_count}, send_type}, {receive, {counts, displacements}, receive_type}, comm, root};
  }
};

struct ScatterDecoder {
  static constexpr const Algorithm& kAlgorithm = kScatter;

  static Validation validate(auto& call, Communicator& communicator) {
    Validation valid = validate_rooted(call.receive, call.send, call.root, communicator);
    std::swap(valid.send, valid.receive);
    return valid;
  }
};

template <>
struct Decoder<Operation::scatter> : ScatterDecoder {
  static auto decode(auto... list) { return Decoder<Operation::gather>::decode(list...); }
};

template <>
struct Decoder<Operation::scatterv> : ScatterDecoder {
  template <typename Count, typename Displacement>
  static Arguments<ListedBlocks<Count, Displacement>, EqualBlocks> decode(
      const void* send, const Count* counts, const Displacement* displacements, MPI_Datatype send_type,
      void* receive, Count receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm, auto...) {
    return {{send, {counts, displacements}, send_type}, {receive, {receive_count}, receive_type}, comm, root};
  }
};

}  // namespace carpool::runtime
