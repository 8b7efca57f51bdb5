#pragma once

namespace carpool::runtime {

// For a program whose MPI is not the one that Carpool was built for. Says so, once for the job.
void stand_aside();

}  // namespace carpool::runtime
