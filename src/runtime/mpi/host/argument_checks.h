// Some calls break a rule of the standard and yet can be made. Whether the MPI refuses them depends on its
// build and its settings, so it is asked, with a call of a few bytes on a communicator of this rank alone.
#pragma once

#include <mutex>
#include <optional>

#include "runtime/mpi/host/handles.h"

namespace carpool::runtime {

class ArgumentChecks {
 public:
  // Errors on `private_comm` must return.
  bool refuses_unequal_own_block(MPI_Comm private_comm);
  bool refuses_aliased_buffers(MPI_Comm private_comm);
  bool refuses_empty_blocks_of(MPI_Datatype type, MPI_Comm private_comm);
  bool refuses_empty_broadcast_of(MPI_Datatype type, MPI_Comm private_comm);

 private:
  std::mutex mutex_;
  std::optional<bool> refuses_unequal_own_block_;
  std::optional<bool> refuses_aliased_buffers_;
};

}  // namespace carpool::runtime
