#pragma once

#include <cstddef>

#include "runtime/memory/datatype.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// These ask the MPI, and need no description.
std::size_t size_of(MPI_Datatype type);
bool starts_at_its_origin(MPI_Datatype type);

// The type map that the standard defines. Opaque if the combiner is unknown, or the MPI gives another size.
Datatype describe(MPI_Datatype type);
Datatype describe_as_opaque(MPI_Datatype type);

}  // namespace carpool::runtime
