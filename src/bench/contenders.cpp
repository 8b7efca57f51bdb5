#include "bench/contenders.h"

#include "bench/baseline.h"

namespace carpool::bench {

const Contender& the_mpi() {
#define CARPOOL_FIND(name) \
  reinterpret_cast<decltype(&MPI_##name)>(function_of_the_mpi(CARPOOL_SYMBOL(PMPI_##name))),
  static const Contender contender{"the MPI", CARPOOL_TIMED_FUNCTIONS(CARPOOL_FIND)};
#undef CARPOOL_FIND
  return contender;
}

const Contender& carpool_itself() {
#define CARPOOL_NAME(name) MPI_##name,
  static const Contender contender{"Carpool", CARPOOL_TIMED_FUNCTIONS(CARPOOL_NAME)};
#undef CARPOOL_NAME
  return contender;
}

}  // namespace carpool::bench
