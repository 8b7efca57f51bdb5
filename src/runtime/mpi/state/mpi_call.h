#pragma once

#include "runtime/memory/user_call.h"
#include "runtime/mpi/datatypes/mpi_combiner.h"

namespace carpool::runtime {

// A call of the user's, which reduces with the MPI's arithmetic.
struct MpiCall : UserCall {
  MpiCall() { args.combiner = &combiner; }

  MpiCombiner combiner;
};

}  // namespace carpool::runtime
