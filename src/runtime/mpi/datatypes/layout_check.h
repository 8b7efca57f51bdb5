// MPIs depart from the standard's type maps in corners, such as empty members and negative extents, and each
// in its own way. So a description counts only once it has packed what the MPI's own MPI_Pack does.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "runtime/mpi/datatypes/datatype.h"

namespace carpool::runtime {

class LayoutCheck {
 public:
  // For a committed, derived type. Errors on `private_comm` must return.
  bool agrees(MPI_Datatype type, const Datatype& description, MPI_Comm private_comm);

 private:
  // By how a type was made, since programs make the same types again for each call.
  std::unordered_map<std::uint64_t, bool> verdicts_;
};

}  // namespace carpool::runtime
