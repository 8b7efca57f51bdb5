#include <gtest/gtest.h>

#include "support/job.h"

namespace carpool::testing {

TEST(Sweep, SizesOnBothSidesOfEveryLimit) {
  for (const std::size_t bytes : {0, 1, 8, 48, 49, 256, 2048, 4099, 16384, 16385, 65536, 65537, 300'001}) {
    for (const bool in_place : {false, true}) {
      Trial trial{{Spread::equal, bytes, bytes, in_place}};
      trial.run();
      trial.listed = true;
      trial.run();
    }
  }
}

TEST(Sweep, Patterns) {
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    const auto spread = static_cast<Spread>(1 + seed % 3);
    Trial trial{{spread, std::size_t{200'000} >> seed % 5 * 3, seed, seed % 4 == 0}};
    trial.large_counts = seed % 2 == 0;
    trial.run();
  }
}

// Long enough for both kinds of stores to be tried, and for every ring to go round many times.
TEST(Sweep, ManyCallsInARow) {
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    Trial{{Spread::equal, seed < 40 ? 3000 : seed, seed}}.run();
}

TEST(Sweep, AnyIntracommunicator) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() % 2, -rank_in(), &half);
  MPI_Comm shuffled = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, static_cast<int>(mix(rank_in()) % 1000), &shuffled);
  const int length = size_of();
  const int is_ring = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(shuffled, 1, &length, &is_ring, 1, &ring);
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    for (MPI_Comm comm : {half, shuffled, ring, MPI_COMM_SELF}) {
      Trial{{Spread::mixed, 100'000, seed, seed % 2 == 0}, 1, MPI_BYTE, MPI_BYTE, comm}.run();
    }
  }
  for (MPI_Comm* comm : {&half, &shuffled, &ring}) MPI_Comm_free(comm);
}

}  // namespace carpool::testing
