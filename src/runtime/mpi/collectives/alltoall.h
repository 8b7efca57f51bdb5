// The decoders of MPI_Alltoall, MPI_Alltoallv and MPI_Alltoallw.
#pragma once

#include "runtime/mpi/collectives/arguments.h"

namespace carpool::runtime {

class AlltoallDecoder {
 public:
  static constexpr const Algorithm& kAlgorithm = kAlltoall;

  template <typename Blocks>
  [[gnu::always_inline]] static Validation validate(const Arguments<Blocks>& call,
                                                    Communicator& communicator) {
    const int peers = communicator.size();
    Validation valid = validate_buffers(call, peers, peers, communicator);
    if (valid.reason_to_pass != Reason::none) return valid;
    if (kIsOpenMpi && !call.in_place() &&
        bytes_of_block(call.send, valid.send, communicator.rank()) !=
            bytes_of_block(call.receive, valid.receive, communicator.rank()) &&
        has_open_mpis_checks(communicator))
      return {Reason::invalid_argument};
    if (call.send.start == call.receive.start && !call.in_place() && has_blocks_in_one_place(call, peers)) {
      if (is_aliased(call) && has_mpichs_alias_check(communicator)) return {Reason::invalid_argument};
      valid.buffers_overlap = call.send.start != MPI_BOTTOM;
    }
    valid.are_equal = Blocks::kAreEqual;
    valid.key.block = Blocks::kAreEqual ? valid.send.largest_block : 0;
    valid.key.waits_for_all = !Blocks::kAreEqual || valid.key.block > 0;
    valid.key.own_largest_block = valid.send.largest_block;
    valid.key.own_blocks = valid.send.filled_blocks;
    return valid;
  }

 private:
  template <typename Blocks>
  static std::size_t bytes_of_block(const BufferArguments<Blocks>& buffer, const ValidBuffer& valid,
                                    int peer) {
    const auto count = static_cast<std::size_t>(buffer.blocks.count(peer));
    if constexpr (HasTypeForEach<Blocks>) {
      return count == 0 ? 0 : count * size_of(buffer.blocks.types[peer]);
    } else {
      return count * valid.type->size();
    }
  }

  // MPICH also refuses one buffer with disjoint blocks, but that is legal and its check can be turned off.
  static bool has_blocks_in_one_place(const auto& call, int peers) {
    for (int peer = 0; peer < peers; ++peer) {
      if (call.send.blocks.count(peer) > 0 && call.receive.blocks.count(peer) > 0 &&
          call.send.blocks.displacement(peer) == call.receive.blocks.displacement(peer))
        return true;
    }
    return false;
  }

  template <typename Blocks>
  static bool is_aliased(const Arguments<Blocks>& call) {
    if constexpr (HasTypeForEach<Blocks>) {
      if (call.send.blocks.types != call.receive.blocks.types) return false;
    }
    return call.send.type == call.receive.type && call.send.blocks.has_same_counts(call.receive.blocks);
  }
};

template <>
struct Decoder<Operation::alltoall> : AlltoallDecoder {
  static Arguments<EqualBlocks> decode(const void* send, auto send_count, MPI_Datatype send_type,
                                       void* receive, auto receive_count, MPI_Datatype receive_type,
                                       MPI_Comm comm, auto...) {
    return {{send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm};
  }
};

template <>
struct Decoder<Operation::alltoallv> : AlltoallDecoder {
  template <typename Count, typename Displacement>
  static Arguments<ListedBlocks<Count, Displacement>> decode(
      const void* send, const Count* send_counts, const Displacement* send_at, MPI_Datatype send_type,
      void* receive, const Count* receive_counts, const Displacement* receive_at, MPI_Datatype receive_type,
      MPI_Comm comm, auto...) {
    return {{send, {send_counts, send_at}, send_type},
            {receive, {receive_counts, receive_at}, receive_type},
            comm};
  }
};

template <>
struct Decoder<Operation::alltoallw> : AlltoallDecoder {
  template <typename Count, typename Displacement>
  static Arguments<TypedBlocks<Count, Displacement>> decode(
      const void* send, const Count* send_counts, const Displacement* send_at, const MPI_Datatype* send_types,
      void* receive, const Count* receive_counts, const Displacement* receive_at,
      const MPI_Datatype* receive_types, MPI_Comm comm, auto...) {
    return {{send, {{send_counts, send_at}, send_types}},
            {receive, {{receive_counts, receive_at}, receive_types}},
            comm};
  }
};

}  // namespace carpool::runtime
