#pragma once

#include <mpi.h>

#include <cstdint>

namespace carpool {

struct Contender {
  const char* name;
  decltype(&MPI_Alltoall) alltoall;
  decltype(&MPI_Alltoallv) alltoallv;
};

// The functions of the MPI library itself. Their PMPI_ names would lead to Carpool.
Contender the_mpi();
Contender carpool_itself();

// One of libcarpool's counters on this rank.
std::int64_t carpool_count(const char* name);

}  // namespace carpool
