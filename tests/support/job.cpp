#include "support/job.h"

#include <gtest/gtest.h>

namespace carpool::testing {
namespace {

// A rank that fails would leave the others waiting.
class AbortOnFailure : public ::testing::EmptyTestEventListener {
  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::cerr << "rank " << rank_in() << ": " << result << std::endl;
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
};

}  // namespace

int rank_in(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

MPI_Comm dup_of_world() {
  MPI_Comm comm{};
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  return comm;
}

bool has_progress_hook() {
  return function_of_the_mpi("opal_progress_register") != nullptr ||
         function_of_the_mpi("PMPIX_Async_start") != nullptr;
}

}  // namespace carpool::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const bool has_threads = GTEST_FLAG_GET(filter).starts_with("Threads");
  int given = 0;
  MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &given);
  auto& listeners = ::testing::UnitTest::GetInstance()->listeners();
  if (carpool::testing::rank_in() != 0) delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new carpool::testing::AbortOnFailure);
  const int status = RUN_ALL_TESTS();
  MPI_Finalize();
  return ::testing::UnitTest::GetInstance()->test_to_run_count() > 0 ? status : 1;
}
