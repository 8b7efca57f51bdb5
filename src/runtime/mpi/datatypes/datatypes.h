#pragma once

#include <mutex>
#include <unordered_map>

#include "runtime/mpi/datatypes/describe.h"
#include "runtime/mpi/datatypes/layout_check.h"
#include "runtime/mpi/host/handles.h"
#include "runtime/mpi/host/recent_lookups.h"

namespace carpool::runtime {

// Describes each of the user's datatypes once. A derived type keeps its description as an attribute.
class Datatypes {
 public:
  Datatypes();
  ~Datatypes() { Recent::forget_all(); }

  // Null for a type that the MPI would refuse, such as one that is not committed. Errors on `private_comm`
  // must return.
  [[gnu::always_inline]] const Datatype* find(MPI_Datatype type, MPI_Comm private_comm) {
    const Datatype* recent = Recent::find(type);
    return recent != nullptr ? recent : look_up(type, private_comm);
  }

  // Puts the type through the MPI's own argument checks, and sends nothing.
  static bool is_accepted(MPI_Datatype type, MPI_Comm private_comm);

  // Changes whenever a description is freed.
  static std::uint64_t epoch() { return Recent::epoch(); }

 private:
  using Recent = RecentLookups<MPI_Datatype, const Datatype, ThreadSlot::recent_datatypes>;

  static int forget(MPI_Datatype type, int key, void* description, void* extra);
  const Datatype* look_up(MPI_Datatype type, MPI_Comm private_comm);

  std::mutex mutex_;
  OwnedTypeKey key_;
  LayoutCheck layout_check_;
  std::unordered_map<MPI_Datatype, Datatype> predefined_;
};

}  // namespace carpool::runtime
