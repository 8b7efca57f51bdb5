#include <gtest/gtest.h>

#include <array>
#include <deque>

#include "support/alltoall_call.h"

namespace carpool::testing {

TEST(Sweep, SizesOnBothSidesOfEveryLimit) {
  for (const std::size_t bytes : {0, 1, 8, 48, 49, 256, 2048, 4099, 16384, 16385, 65536, 65537, 300'001}) {
    for (const bool in_place : {false, true}) {
      AlltoallSpec spec{{Spread::equal, bytes, bytes, in_place}};
      spec.run();
      spec.listed = true;
      spec.run();
      spec.typed = true;
      spec.run();
    }
  }
}

TEST(Sweep, Patterns) {
  for (std::uint64_t seed = 0; seed < 90; ++seed) {
    const auto spread = static_cast<Spread>(1 + seed % 3);
    AlltoallSpec spec{{spread, std::size_t{200'000} >> seed % 5 * 3, seed, seed % 4 == 0}};
    spec.large_counts = seed % 2 == 0;
    spec.typed = seed % 7 < 2;
    spec.run();
  }
}

// The transposition of a parallel FFT: a subarray for each peer, of uneven thickness.
TEST(Sweep, Subarrays) {
  const int ranks = size_of();
  const int rank = rank_in();
  for (const int depth : {1, 5, 700}) {
    const int length = 2 * ranks + 1;
    const auto start_of = [&](int owner) { return length * owner / ranks; };
    const int own = start_of(rank + 1) - start_of(rank);
    const auto value = [&](int x, int y, int z) { return (x * length + y) * depth + z; };
    std::vector<int> rows;
    std::vector<int> expected;
    for (int index = 0; index < own * length * depth; ++index) {
      rows.push_back(value(start_of(rank) + index / depth / length, index / depth % length, index % depth));
      expected.push_back(value(index / depth / own, start_of(rank) + index / depth % own, index % depth));
    }
    std::deque<Type> owned;
    std::array<std::vector<MPI_Datatype>, 2> types;
    for (int peer = 0; peer < 2 * ranks; ++peer) {
      const int side = peer / ranks;
      std::array sizes{own, own, depth};
      std::array lengths = sizes;
      std::array starts{0, 0, 0};
      sizes.at(1 - side) = length;
      starts.at(1 - side) = start_of(peer % ranks);
      lengths.at(1 - side) = start_of(peer % ranks + 1) - start_of(peer % ranks);
      types.at(side).push_back(owned
                                   .emplace_back(MPI_Type_create_subarray, 3, sizes.data(), lengths.data(),
                                                 starts.data(), MPI_ORDER_C, MPI_INT)
                                   .get());
    }
    const std::vector<int> ones(ranks, 1);
    const std::vector<int> zeros(ranks, 0);
    std::vector<int> columns(expected.size());
    const Counter accelerated("accelerated");
    MPI_Alltoallw(rows.data(), ones.data(), zeros.data(), types[0].data(), columns.data(), ones.data(),
                  zeros.data(), types[1].data(), MPI_COMM_WORLD);
    EXPECT_EQ(columns, expected);
    EXPECT_EQ(accelerated.gain(), 1);
  }
}

// Enough calls for both kinds of stores to be tried, and for every shared buffer to be reused many times.
TEST(Sweep, ManyCallsInARow) {
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    AlltoallSpec{{Spread::equal, seed < 40 ? 3000 : seed, seed}}.run();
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
      AlltoallSpec{{Spread::mixed, 100'000, seed, seed % 2 == 0}, 1, MPI_BYTE, MPI_BYTE, comm}.run();
    }
  }
  for (MPI_Comm* comm : {&half, &shuffled, &ring}) MPI_Comm_free(comm);
}

}  // namespace carpool::testing
