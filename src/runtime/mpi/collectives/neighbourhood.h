// The decoders of the collectives among neighbours. They have the arguments of those among all ranks, with a
// block for each edge.
#pragma once

#include "runtime/mpi/collectives/alltoall.h"
#include "runtime/mpi/collectives/hierarchical.h"

namespace carpool::runtime {

struct ValidAmongNeighbours : Validation {
  static void describe_more(MpiCall& call, const auto& /*arguments*/, Communicator& communicator) {
    call.send.list.spread(communicator.neighbours()->destinations, communicator.size());
    call.receive.list.spread(communicator.neighbours()->sources, communicator.size());
  }
};

template <Operation AmongAll>
struct NeighbourhoodDecoder {
  static constexpr const Algorithm& kAlgorithm = kAmongNeighbours;

  static auto decode(auto... list) { return Decoder<AmongAll>::decode(list...); }

  static ValidAmongNeighbours validate(auto& call, Communicator& communicator) {
    const Neighbours* neighbours = communicator.neighbours();
    if (neighbours == nullptr) return {{Reason::invalid_argument}};
    if (!communicator.has_usual_topology()) return {{Reason::unusual_topology}};
    const auto destinations = static_cast<int>(neighbours->destinations.size());
    const auto send = validate_part(
        call.send, is_all_to_all(AmongAll) ? destinations : std::min(destinations, 1), communicator);
    const auto receive =
        validate_part(call.receive, static_cast<int>(neighbours->sources.size()), communicator);
    if (!send || !receive) return {{Reason::invalid_argument}};
    return {{.send = *send,
             .receive = *receive,
             .key = {.own_largest_block = send->largest_block, .own_blocks = destinations}}};
  }
};

template <>
struct Decoder<Operation::neighbor_allgather> : NeighbourhoodDecoder<Operation::allgather> {};
template <>
struct Decoder<Operation::neighbor_allgatherv> : NeighbourhoodDecoder<Operation::allgatherv> {};
template <>
struct Decoder<Operation::neighbor_alltoall> : NeighbourhoodDecoder<Operation::alltoall> {};
template <>
struct Decoder<Operation::neighbor_alltoallv> : NeighbourhoodDecoder<Operation::alltoallv> {};
template <>
struct Decoder<Operation::neighbor_alltoallw> : NeighbourhoodDecoder<Operation::alltoallw> {};

}  // namespace carpool::runtime
