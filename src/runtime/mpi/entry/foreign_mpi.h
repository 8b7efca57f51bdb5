#pragma once

namespace carpool::runtime {

// For a program whose MPI is not the one that Carpool was built for. Warns once for the job.
void warn_of_foreign_mpi();

}  // namespace carpool::runtime
