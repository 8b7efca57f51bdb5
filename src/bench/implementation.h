#pragma once

#include "bench/baseline.h"
#include "runtime/mpi/standard.h"

// clang-format off
#define CARPOOL_TIMED_FUNCTIONS(X) \
  X(Alltoall) X(Alltoallv) X(Alltoallw) X(Ialltoall) X(Ialltoallv) X(Ialltoallw) X(Allgather) X(Allgatherv) \
  X(Barrier) X(Bcast) X(Allreduce) X(Start) X(Wait) X(Request_free) X(Comm_dup) X(Comm_free) \
  CARPOOL_IF_PERSISTENT(X(Alltoall_init) X(Alltoallv_init) X(Alltoallw_init))
// clang-format on

namespace carpool::bench {

struct Implementation {
  const char* name;
#define CARPOOL_MEMBER(name) \
  decltype(&MPI_##name) name;  // NOLINT(bugprone-macro-parentheses): a member's name
  CARPOOL_TIMED_FUNCTIONS(CARPOOL_MEMBER)
#undef CARPOOL_MEMBER
};

// The functions of the MPI library itself. Their PMPI_ names would lead to Carpool.
inline const Implementation& the_mpi() {
#define CARPOOL_FIND(name) \
  reinterpret_cast<decltype(&MPI_##name)>(function_of_the_mpi(CARPOOL_SYMBOL(PMPI_##name))),
  static const Implementation impl{"the MPI", CARPOOL_TIMED_FUNCTIONS(CARPOOL_FIND)};
#undef CARPOOL_FIND
  return impl;
}

inline const Implementation& carpool_itself() {
#define CARPOOL_NAME(name) MPI_##name,
  static const Implementation impl{"Carpool", CARPOOL_TIMED_FUNCTIONS(CARPOOL_NAME)};
#undef CARPOOL_NAME
  return impl;
}

}  // namespace carpool::bench
