// The decoders of the hierarchical collectives.
#pragma once

#include "runtime/engine/hierarchical/allgather.h"
#include "runtime/engine/hierarchical/allreduce.h"
#include "runtime/engine/hierarchical/barrier.h"
#include "runtime/engine/hierarchical/bcast.h"
#include "runtime/mpi/collectives/arguments.h"

namespace carpool::runtime {

template <>
struct Decoder<Operation::barrier> {
  static constexpr const Algorithm& kAlgorithm = kBarrier;

  static Arguments<EqualBlocks> decode(MPI_Comm comm) { return {.comm = comm}; }
  static Validation validate(const Arguments<EqualBlocks>& /*call*/, Communicator& /*communicator*/) {
    return {};
  }
};

template <>
struct Decoder<Operation::bcast> {
  static constexpr const Algorithm& kAlgorithm = kBcast;

  static Arguments<EqualBlocks> decode(void* buffer, auto count, MPI_Datatype type, int root, MPI_Comm comm) {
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
    valid.key = {.waits_for_all = false, .own_largest_block = valid.receive.largest_block};
    return valid;
  }
};

template <>
struct Decoder<Operation::allreduce> {
  static constexpr const Algorithm& kAlgorithm = kAllreduce;

  static Arguments<EqualBlocks> decode(const void* send, void* receive, auto count, MPI_Datatype type,
                                       MPI_Op operation, MPI_Comm comm) {
    return {.send = {send, {count}, type},
            .receive = {receive, {count}, type},
            .comm = comm,
            .operation = operation};
  }

  [[gnu::always_inline]] static Validation validate(const Arguments<EqualBlocks>& call,
                                                    Communicator& communicator) {
    if (call.receive.blocks.elements == 0) return {Reason::empty};
    const Exactness exactness = exactness_of(call.operation, call.receive.type);
    if (exactness == Exactness::unknown) return {Reason::unusual_reduction};
    Validation valid = validate_buffers(call, 1, 1, communicator);
    if (valid.reason_to_pass != Reason::none) return valid;
    // Open MPI lets a single element be its own result.
    if (call.send.start == call.receive.start &&
        (has_mpichs_alias_check(communicator) ||
         (call.send.blocks.elements > 1 && has_open_mpis_checks(communicator))))
      return {Reason::invalid_argument};

    // Under --verify the program gets the MPI's bits, and ours are allowed to differ.
    const Settings& settings = communicator.process().settings();
    const bool needs_mpis_order =
        exactness == Exactness::rounded && (!settings.reorder_sums || settings.verify);
    if (needs_mpis_order || valid.receive.largest_block > kAlgorithm.largest_block) {
      // It still waits for all ranks, and so may be the only chance to do what other calls have left.
      communicator.run_deferred(Operation::allreduce);
      return {needs_mpis_order ? Reason::floating_point : Reason::large_blocks};
    }
    // The autotuner would make the bits of a rounded result vary from run to run.
    valid.key = {.is_tuned = exactness == Exactness::exact, .block = valid.receive.largest_block};
    return valid;
  }
};

class AllgatherDecoder {
 public:
  static constexpr const Algorithm& kAlgorithm = kAllgather;

  [[gnu::always_inline]] static Validation validate(const auto& call, Communicator& communicator) {
    Validation valid = validate_buffers(call, 1, communicator.size(), communicator);
    if (valid.reason_to_pass != Reason::none) return valid;
    if (is_own_block(call, valid.receive, communicator.rank()) && has_mpichs_alias_check(communicator))
      return {Reason::invalid_argument};
    if (valid.receive.largest_block == 0) return {Reason::empty};
    valid.key.own_largest_block = valid.receive.largest_block;
    return valid;
  }

 private:
  // Whether the send buffer is the rank's own block, in the way that MPICH looks for.
  template <typename Blocks>
  static bool is_own_block(const Arguments<EqualBlocks, Blocks>& call, const ValidBuffer& valid, int rank) {
    const std::int64_t count = call.receive.blocks.count(rank);
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(call.receive.start) +
        static_cast<std::uintptr_t>(call.receive.blocks.displacement(rank)) * valid.type->size();
    return reinterpret_cast<std::uintptr_t>(call.send.start) == address &&
           call.send.type == call.receive.type && count != 0 &&
           (Blocks::kAreEqual ? call.send.blocks.elements == count : call.send.blocks.elements != 0);
  }
};

template <>
struct Decoder<Operation::allgather> : AllgatherDecoder {
  static Arguments<EqualBlocks> decode(const void* send, auto send_count, MPI_Datatype send_type,
                                       void* receive, auto receive_count, MPI_Datatype receive_type,
                                       MPI_Comm comm) {
    return {{send, {send_count}, send_type}, {receive, {receive_count}, receive_type}, comm};
  }
};

template <>
struct Decoder<Operation::allgatherv> : AllgatherDecoder {
  template <typename Count, typename Displacement>
  static Arguments<EqualBlocks, ListedBlocks<Count, Displacement>> decode(
      const void* send, Count send_count, MPI_Datatype send_type, void* receive, const Count* counts,
      const Displacement* displacements, MPI_Datatype receive_type, MPI_Comm comm) {
    return {{send, {send_count}, send_type}, {receive, {counts, displacements}, receive_type}, comm};
  }
};

}  // namespace carpool::runtime
