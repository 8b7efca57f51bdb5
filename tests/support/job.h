// For tests that run on every rank of a job, under `carpool run`.
#pragma once

#include "bench/baseline.h"
#include "bench/counter.h"
#include "runtime/mpi/standard.h"
#include "support/payload.h"

// The standard ABI has no Fortran handles, but numbers that serve as well.
#ifdef MPI_ABI_VERSION
#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Group_c2f MPI_Group_toint
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Type_c2f MPI_Type_toint
#endif

namespace carpool::testing {

using bench::function_of_the_mpi;

using namespace bench;

int rank_in(MPI_Comm comm = MPI_COMM_WORLD);
int size_of(MPI_Comm comm = MPI_COMM_WORLD);
MPI_Comm dup_of_world();

// Without one, the nonblocking and persistent calls pass through.
bool has_progress_hook();

// A committed datatype, which is freed at the end of the scope.
class Type {
 public:
  template <typename Constructor, typename... Arguments>
  explicit Type(Constructor constructor, Arguments... arguments) {
    constructor(arguments..., &handle_);
    MPI_Type_commit(&handle_);
  }
  Type(Type&& other) noexcept : handle_(other.handle_) { other.handle_ = MPI_DATATYPE_NULL; }
  Type& operator=(Type&&) = delete;
  ~Type() {
    if (handle_ != MPI_DATATYPE_NULL) MPI_Type_free(&handle_);
  }

  MPI_Datatype get() const { return handle_; }

 private:
  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

}  // namespace carpool::testing
