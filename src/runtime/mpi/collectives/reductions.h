// The decoders of the reductions and the scans.
#pragma once

#include "common/hash.h"
#include "runtime/engine/hierarchical/reduce.h"
#include "runtime/engine/hierarchical/scan.h"
#include "runtime/mpi/collectives/same_bits.h"

namespace carpool::runtime {

struct ReductionDecoder {
  static Arguments<EqualBlocks> decode(const void* send, void* receive, auto count, MPI_Datatype type,
                                       MPI_Op operation, MPI_Comm comm, auto...) {
    return {.send = {send, {count}, type},
            .receive = {receive, {count}, type},
            .comm = comm,
            .operation = operation};
  }

  // The operand is the send buffer from here on, in place too, since the result may have another size.
  [[gnu::always_inline]] static ValidReduction validate_operands(Arguments<EqualBlocks>& call,
                                                                 bool waits_for_all,
                                                                 Communicator& communicator) {
    if (call.send.blocks.elements == 0) return {{Reason::empty}};
    const ReductionKind kind = kind_of(call.operation, call.send.type);
    if (kind.arithmetic == ReductionKind::unknown) return {{Reason::unusual_reduction}};
    const bool in_place = call.in_place();
    const bool has_result = call.receive.blocks.elements != 0;
    if (call.receive.start == MPI_IN_PLACE && (has_result || in_place)) return {{Reason::invalid_argument}};
    if (has_result && call.send.start == call.receive.start && has_mpichs_alias_check(communicator))
      return {{Reason::invalid_argument}};
    if (in_place) call.send.start = call.receive.start;
    const std::optional<ValidBuffer> send = validate_buffer(call.send, 1, communicator);
    if (!send) return {{Reason::invalid_argument}};
    if (send->largest_block == 0) return {{Reason::empty}};
    if (has_result && call.receive.start == nullptr && send->type->first_byte == 0)
      return {{Reason::invalid_argument}};
    const ValidBuffer receive{has_result ? send->type : &kNoElements,
                              call.receive.blocks.elements * send->type->size(), 1, 1};
    ValidReduction valid{
        {Reason::none, *send, receive, {.waits_for_all = waits_for_all, .block = send->largest_block}}, kind};
    valid.request.in_place = in_place;
    return valid;
  }
};

template <>
struct Decoder<Operation::allreduce> : ReductionDecoder {
  static constexpr const Algorithm& kAlgorithm = kAllreduce;

  [[gnu::always_inline]] static ValidReduction validate(Arguments<EqualBlocks>& call,
                                                        Communicator& communicator) {
    // Open MPI lets a single element be its own result.
    if (call.send.start == call.receive.start && call.send.start != MPI_BOTTOM &&
        call.send.blocks.elements > 1 && has_open_mpis_checks(communicator))
      return {{Reason::invalid_argument}};
    return validate_operands(call, true, communicator);
  }
};

template <>
struct Decoder<Operation::reduce> : ReductionDecoder {
  static constexpr const Algorithm& kAlgorithm = kReduce;

  static Arguments<EqualBlocks> decode(const void* send, void* receive, auto count, MPI_Datatype type,
                                       MPI_Op operation, int root, MPI_Comm comm, auto...) {
    return {{send, {count}, type}, {receive, {count}, type}, comm, root, operation};
  }

  static ValidReduction validate(Arguments<EqualBlocks>& call, Communicator& communicator) {
    const bool is_root = communicator.rank() == call.root;
    if (call.root < 0 || call.root >= communicator.size() ||
        (is_root ? call.send.start == call.receive.start && has_open_mpis_checks(communicator)
                 : call.in_place()))
      return {{Reason::invalid_argument}};
    if (!is_root) call.receive.blocks.elements = 0;
    ValidReduction valid = validate_operands(call, false, communicator);
    valid.request.key.root = call.root;
    return valid;
  }
};

template <>
struct Decoder<Operation::scan> : ReductionDecoder {
  static constexpr const Algorithm& kAlgorithm = kScan<true>;

  static ValidReduction validate(Arguments<EqualBlocks>& call, Communicator& communicator) {
    return validate_operands(call, false, communicator);
  }
};

template <>
struct Decoder<Operation::exscan> : ReductionDecoder {
  static constexpr const Algorithm& kAlgorithm = kScan<false>;

  static ValidReduction validate(Arguments<EqualBlocks>& call, Communicator& communicator) {
    if (communicator.rank() == 0) call.receive.blocks.elements = 0;
    return validate_operands(call, false, communicator);
  }
};

template <>
struct Decoder<Operation::reduce_scatter_block> : ReductionDecoder {
  static constexpr const Algorithm& kAlgorithm = kAllreduce;

  static ValidReduction validate(Arguments<EqualBlocks>& call, Communicator& communicator) {
    if (call.receive.blocks.elements > INT32_MAX) return {{Reason::large_blocks}};
    call.send.blocks.elements *= communicator.size();
    ValidReduction valid = validate_operands(call, true, communicator);
    valid.result_offset = valid.receive.largest_block * communicator.rank();
    return valid;
  }
};

template <>
struct Decoder<Operation::reduce_scatter> : ReductionDecoder {
  static constexpr const Algorithm& kAlgorithm = kAllreduce;

  template <typename Count>
  struct WithCounts : Arguments<EqualBlocks> {
    const Count* counts;
  };

  template <typename Count>
  static WithCounts<Count> decode(const void* send, void* receive, const Count* counts, MPI_Datatype type,
                                  MPI_Op operation, MPI_Comm comm, auto...) {
    return {ReductionDecoder::decode(send, receive, 0, type, operation, comm), counts};
  }

  template <typename Count>
  static ValidReduction validate(WithCounts<Count>& call, Communicator& communicator) {
    if (call.counts == nullptr) return {{Reason::invalid_argument}};
    const std::span counts(call.counts, communicator.size());
    std::int64_t below = 0;
    std::uint64_t digest = 1;
    for (int rank = 0; const Count count : counts) {
      if (count < 0) return {{Reason::invalid_argument}};
      if (rank++ == communicator.rank()) below = call.send.blocks.elements;
      call.send.blocks.elements += count;
      digest = hash_word(digest, count);
    }
    call.receive.blocks.elements = counts[communicator.rank()];
    ValidReduction valid = validate_operands(call, true, communicator);
    if (valid.reason_to_pass != Reason::none) return valid;
    valid.result_offset = below * valid.send.type->size();
    valid.request.key.counts_digest = digest;
    // No MPI with large counts has known orders.
    if constexpr (std::is_same_v<Count, int>) valid.request.counts = counts;
    return valid;
  }
};

}  // namespace carpool::runtime
