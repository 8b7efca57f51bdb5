#pragma once

#include "common/bench_request.h"

namespace carpool::bench {

// Before MPI_Init, since MPIs look for a GPU there.
void start_gpu();
// After it. Throws Error if the MPI would be handed GPU memory that it cannot take.
void refuse_what_the_mpi_cannot_take(const BenchRequest& request);

}  // namespace carpool::bench
