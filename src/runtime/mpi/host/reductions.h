#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/engine/reduce/screen.h"
#include "runtime/mpi/host/real_mpi.h"
#include "runtime/resident/thread_storage.h"

namespace carpool::runtime {

struct ReductionKind {
  // What a result depends on.
  enum Arithmetic : std::uint8_t {
    unknown,          // An unusual type, or a pair of operation and type that the standard forbids.
    exact,            // Nothing.
    extreme,          // The order, if an operand is screened.
    rounded,          // The tree, and the order of each join's operands if one is screened.
    complex_product,  // Both, since a fused multiply-add rounds only one of its products.
    users,            // Both, for all that is known.
  };
  enum Parts : std::uint8_t { one_real, two_reals, real_and_int };

  Arithmetic arithmetic = unknown;
  Parts parts = one_real;

  // Of no width for a long double, whose padding no order keeps.
  Screen screen_for(std::size_t element_bytes) const {
    const std::size_t stride = parts == two_reals ? element_bytes / 2 : element_bytes;
    const std::size_t width = parts == real_and_int ? stride - sizeof(int) : stride;
    if (width != sizeof(float) && width != sizeof(double)) return {};
    return {static_cast<std::uint8_t>(width), static_cast<std::uint8_t>(stride), arithmetic == extreme};
  }
};

ReductionKind look_up_kind(MPI_Op operation, MPI_Datatype type);

// It depends only on which handles are predefined, so an answer never gets stale.
inline ReductionKind kind_of(MPI_Op operation, MPI_Datatype type) {
  struct Lookup {
    MPI_Op operation{};
    MPI_Datatype type{};
    ReductionKind kind;
  };
  auto& last = per_thread<Lookup, ThreadSlot::last_reduction>();
  if (last.operation != operation || last.type != type)
    last = {operation, type, look_up_kind(operation, type)};
  return last.kind;
}

}  // namespace carpool::runtime
