#pragma once

#include <chrono>

#include "runtime/memory/user_call.h"
#include "runtime/mpi/host/reductions.h"

namespace carpool::runtime {

// A call of the user's, which reduces with the MPI's arithmetic.
struct MpiCall : UserCall {
  MpiCall() {
    args.combiner = &combiner;
    // Longer than a reader that merely shares a core is kept from it.
    args.patience = std::chrono::milliseconds(100);
  }

  MpiCombiner combiner;
};

}  // namespace carpool::runtime
