// Spots the calls that the MPI would refuse before it communicates. Those go to the MPI, so that the user's
// error handler gets the MPI's own class and text. The checks follow ompi/mpi/c/alltoall*.c in Open MPI and
// maint/local_python/binding_c.py in MPICH, because a call that the MPI takes must never go there alone.
#pragma once

#include <optional>

#include "buffer/datatypes.h"
#include "buffer/user_buffer.h"
#include "collective/communicator.h"

namespace carpool {

template <typename Blocks>
struct Arguments {
  Side<Blocks> send;  // Not to be read in an in-place call.
  Side<Blocks> receive;
  MPI_Comm comm;

  bool in_place() const { return send.start == MPI_IN_PLACE; }
};

struct CheckedArguments {
  Elements send;
  Elements receive;
};

template <typename Blocks>
std::optional<Elements> check_side(const Side<Blocks>& side, const Communicator& communicator,
                                   Datatypes& datatypes) {
  static const Datatype no_elements;
  if (!side.blocks.is_given()) return std::nullopt;
  const CountRange counts = side.blocks.range(communicator.size());
  if (counts.has_negative) return std::nullopt;
  if (counts.most == 0) {
    // The type of an empty buffer may be anything that the MPI lets through, so it is not queried.
    if (!Datatypes::is_accepted(side.type, communicator.private_comm())) return std::nullopt;
    return Elements{&no_elements, 0};
  }
  const Datatype* type = datatypes.find(side.type, communicator.private_comm());
  if (type == nullptr) return std::nullopt;
  if (side.start == nullptr && type->first_byte == 0 && type->size() > 0) {
    for (int peer = 0; peer < communicator.size(); ++peer) {
      if (side.blocks.count(peer) > 0 && side.blocks.displacement(peer) == 0) return std::nullopt;
    }
  }
  return Elements{type, counts.most};
}

// MPICH also refuses one buffer with disjoint blocks, but that is legal and its check can be turned off.
template <typename Blocks>
bool is_aliased(const Arguments<Blocks>& call, int peers) {
  const auto& [send, receive, comm] = call;
  if (send.start != receive.start || send.type != receive.type ||
      !send.blocks.has_same_counts(receive.blocks))
    return false;
  for (int peer = 0; peer < peers; ++peer) {
    if (send.blocks.count(peer) > 0 && send.blocks.displacement(peer) == receive.blocks.displacement(peer))
      return true;
  }
  return false;
}

template <typename Blocks>
std::optional<CheckedArguments> check_arguments(const Arguments<Blocks>& call,
                                                const Communicator& communicator, Datatypes& datatypes) {
  const std::optional<Elements> receive = check_side(call.receive, communicator, datatypes);
  if (!receive) return std::nullopt;
  if (call.receive.start == MPI_IN_PLACE && (kIsOpenMpi || receive->largest_count > 0)) return std::nullopt;
  if (call.in_place()) return CheckedArguments{*receive, *receive};

  const std::optional<Elements> send = check_side(call.send, communicator, datatypes);
  if (!send) return std::nullopt;
  const auto own_block = [&](const Side<Blocks>& side, const Elements& elements) {
    return static_cast<std::size_t>(side.blocks.count(communicator.rank())) * elements.type->size();
  };
  if (kIsOpenMpi && own_block(call.send, *send) != own_block(call.receive, *receive)) return std::nullopt;
  if (!kIsOpenMpi && is_aliased(call, communicator.size())) return std::nullopt;
  return CheckedArguments{*send, *receive};
}

}  // namespace carpool
