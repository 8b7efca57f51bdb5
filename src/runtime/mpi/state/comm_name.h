#pragma once

#include <array>
#include <string>

#include "common/format.h"
#include "runtime/mpi/host/handles.h"

namespace carpool::runtime {

// For a message: "MPI_COMM_WORLD", or "a communicator of 4 ranks".
inline std::string name_of_comm(MPI_Comm comm) {
  if (comm == mpi().comm_null) return "a freed communicator";
  std::array<char, MPI_MAX_OBJECT_NAME + 1> name{};
  if (query<int>(mpi().Comm_get_name, comm, name.data()) > 0) return name.data();
  return formatted("a communicator of {} ranks", query<int>(mpi().Comm_size, comm));
}

}  // namespace carpool::runtime
