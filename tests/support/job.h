// For tests that run on every rank of a job, under `carpool run`.
#pragma once

#include "bench/baseline.h"
#include "bench/counter.h"
#include "runtime/mpi/standard.h"
#include "support/payload.h"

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
