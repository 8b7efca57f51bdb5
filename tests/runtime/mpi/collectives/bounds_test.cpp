// The rule: set up lazily and boundedly.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/units.h"
#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

// The arena is this process's one open file that has no name and the arena's size.
std::size_t arena_bytes_in_use() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct stat file {};
    if (stat(entry.path().c_str(), &file) == 0 && file.st_nlink == 0 && file.st_size == 6 * kMiB)
      return file.st_blocks * 512U;
  }
  return 0;
}

std::size_t peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * kKiB;
}

void ignore_error(MPI_Comm* /*comm*/, int* /*code*/, ...) {}

AlltoallSpec alltoall_on(MPI_Comm comm, std::uint64_t seed) {
  return {{Spread::equal, 8 + seed % 3 * 3000, seed}, 1, MPI_BYTE, MPI_BYTE, comm};
}

}  // namespace

TEST(Bounds, TwoThousandLiveCommunicators) {
  std::vector<MPI_Comm> comms(2000);
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const Counter accelerated("accelerated");
  const Counter refused("no_lease");
  for (std::uint64_t seed = 0; seed < 2 * comms.size(); ++seed)
    alltoall_on(comms[seed % comms.size()], seed).run_on_any_path();
  EXPECT_EQ(accelerated.gain(), 4000);
  EXPECT_EQ(refused.gain(), 0);
  EXPECT_GT(arena_bytes_in_use(), 0U);
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

TEST(Bounds, ShortLivedCommunicatorsGiveEverythingBack) {
  // More than there are ranges of tags, or regions.
  for (std::uint64_t seed = 0; seed < 9000; ++seed) {
    MPI_Comm comm = dup_of_world();
    alltoall_on(comm, seed).run();
    MPI_Comm_free(&comm);
  }
}

TEST(Overflow, CommunicatorsWithNoRegionPassThroughUntilOthersAreFreed) {
  std::vector<MPI_Comm> comms(80);
  const Counter refused("no_lease");
  for (MPI_Comm& comm : comms) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    alltoall_on(comm, 1).run_on_any_path();
  }
  EXPECT_GT(refused.gain(), 0);
  alltoall_on(comms.front(), 2).run();
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_dup(MPI_COMM_WORLD, &comms.front());
  alltoall_on(comms.front(), 3).run();
  MPI_Comm_free(&comms.front());
}

TEST(Staging, DoesNotGrowWithTheBlock) {
  constexpr int kInts = 6'000'000;
  std::vector<int> array(2 * static_cast<std::size_t>(kInts) * size_of(), rank_in());
  const Type every_other(MPI_Type_vector, kInts, 1, 2, MPI_INT);
  const Type block(MPI_Type_create_resized, every_other.get(), 0, 2 * sizeof(int) * kInts);
  AlltoallSpec{{Spread::equal, 100'000, 1, true}}.run();
  const std::size_t before = peak_memory();
  const Counter accelerated("accelerated");
  MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, array.data(), 1, block.get(), MPI_COMM_WORLD);
  EXPECT_EQ(accelerated.gain(), 1);
  EXPECT_LT(peak_memory() - before, 8 * kMiB);
  for (std::size_t index = 0; index < array.size(); ++index) {
    if (array[index] != (index % 2 == 0 ? static_cast<int>(index / 2 / kInts) : rank_in())) FAIL() << index;
  }
}

TEST(Auto, SetsUpOnTheNinthCallOfEachCommunicator) {
  EXPECT_EQ(arena_bytes_in_use(), 0U);
  MPI_Comm comm = dup_of_world();
  MPI_Errhandler ignore = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(ignore_error, &ignore);
  MPI_Comm_set_errhandler(comm, ignore);
  MPI_Errhandler_free(&ignore);
  // A call that one rank makes alone, and that is refused, must not bring its set-up forward.
  int number = 0;
  if (rank_in() == 0) MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, &number, -1, MPI_INT, comm);
  const Counter warming("warming_up");
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    alltoall_on(comm, seed).run_on_any_path();
    alltoall_on(MPI_COMM_WORLD, seed).run_on_any_path();
  }
  EXPECT_EQ(warming.gain(), 16);
  EXPECT_EQ(arena_bytes_in_use(), 0U);
  alltoall_on(comm, 8).run();
  alltoall_on(MPI_COMM_WORLD, 8).run();
  EXPECT_GT(arena_bytes_in_use(), 0U);
  MPI_Comm_free(&comm);
}

}  // namespace carpool::testing
