// A rank forks. Its child has no part in the arena, and ends as it would without Carpool.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "runtime/mpi/faults/resource_usage.h"
#include "support/alltoall_call.h"

namespace carpool::testing {

namespace {

// exit() runs the handlers and destructors of the program and of every library.
pid_t child_that_exits_with(const auto& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(work());
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// Nobody sends meanwhile.
void each_rank_in_turn(const auto& work) {
  for (int rank = 0; rank < size_of(); ++rank) {
    if (rank == rank_in()) {
      work();
      for (int peer = 0; peer < size_of(); ++peer) {
        if (peer != rank) MPI_Send(nullptr, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
      }
    } else {
      MPI_Recv(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
}

AlltoallSpec small_and_large(std::uint64_t seed, MPI_Comm comm = MPI_COMM_WORLD) {
  return {{Spread::equal, seed % 2 == 0 ? 1000U : 200'000U, seed}, 1, MPI_BYTE, MPI_BYTE, comm};
}

}  // namespace

class Fork : public ::testing::Test {
  void SetUp() override { alltoall_on_each_protocol(); }
  void TearDown() override { alltoall_on_each_protocol(); }

 protected:
  static void alltoall_on_each_protocol(MPI_Comm comm = MPI_COMM_WORLD) {
    for (std::uint64_t seed = 0; seed < 4; ++seed) small_and_large(seed, comm).run();
  }
};

TEST_F(Fork, AChildDoesNotKeepTheArenaAlive) {
  EXPECT_GT(references_to_arenas(), 1);
  EXPECT_EQ(status_of(child_that_exits_with(references_to_arenas)), 0);
}

TEST_F(Fork, AGrandchildKeepsItsDescriptors) {
  const auto opens_many_and_forks = [] {
    std::array<int, 100> descriptors{};
    for (int& descriptor : descriptors) descriptor = dup(STDERR_FILENO);
    const auto count_closed = [&] {
      return static_cast<int>(std::count_if(descriptors.begin(), descriptors.end(), close));
    };
    return status_of(child_that_exits_with(count_closed)) == 0 ? 0 : 1;
  };
  EXPECT_EQ(status_of(child_that_exits_with(opens_many_and_forks)), 0);
}

// As the static destructors of C++ wrappers do.
TEST_F(Fork, AChildMayFreeItsCopiesOfHandles) {
  MPI_Comm comm = dup_of_world();
  alltoall_on_each_protocol(comm);
  {
    AlltoallSpec spec = small_and_large(0, comm);
    spec.form = Form::persistent;
    AlltoallCall call(spec);
    const auto frees = [&] { return MPI_Request_free(&call.request) + MPI_Comm_free(&comm); };
    // MPICH 5 polls when it frees a communicator, and so would take messages that are on their way to the
    // parent.
    each_rank_in_turn([&] { EXPECT_EQ(status_of(child_that_exits_with(frees)), 0); });
    // Without a hook it is the MPI's alone, and MPICH 4.0 may hang in it.
    if (has_progress_hook()) {
      MPI_Start(&call.request);
      call.wait_and_check();
    }
  }
  alltoall_on_each_protocol(comm);
  MPI_Comm_free(&comm);
}

TEST_F(Fork, AChildLivesOnBesideCollectives) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  char word = 0;
  const pid_t child = child_that_exits_with([&] { return read(ends[0], &word, 1) == 1 ? 0 : 1; });
  alltoall_on_each_protocol();
  ASSERT_EQ(write(ends[1], &word, 1), 1);
  EXPECT_EQ(status_of(child), 0);
}

TEST_F(Fork, APendingCallGoesOnInTheParent) {
  for (std::uint64_t seed = 0; seed < 2; ++seed) {
    AlltoallSpec spec = small_and_large(seed);
    spec.form = Form::nonblocking;
    // The others start only after rank 0 has forked, so its call cannot have ended.
    if (rank_in() != 0) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    AlltoallCall call(spec);
    EXPECT_EQ(status_of(child_that_exits_with(references_to_arenas)), 0);
    for (int peer = 1; rank_in() == 0 && peer < size_of(); ++peer)
      MPI_Send(nullptr, 0, MPI_INT, peer, 0, MPI_COMM_WORLD);
    call.wait_and_check();
  }
}

TEST_F(Fork, ACommandInheritsThePreloadAndNotTheArena) {
  EXPECT_EQ(std::system("grep -q libcarpool /proc/self/maps && ! ls -l /proc/self/fd | grep '/#'"), 0);
  std::FILE* command = popen("echo hello 2>&1", "r");
  std::array<char, 100> output{};
  EXPECT_EQ(std::string(output.data(), std::fread(output.data(), 1, output.size(), command)), "hello\n");
  EXPECT_EQ(pclose(command), 0);
}

}  // namespace carpool::testing
