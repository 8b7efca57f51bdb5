#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <cstring>
#include <thread>

#include "support/array.h"

namespace carpool::testing {
namespace {

void gather(const Sizes& sizes, MPI_Datatype send_type, MPI_Datatype receive_type, std::size_t unit = 1) {
  const int rank = rank_in();
  const bool listed = sizes.spread != Spread::equal;
  std::vector<std::size_t> bytes(size_of());
  for (int peer = 0; peer < size_of(); ++peer) bytes[peer] = sizes.of(peer, 0) * unit;
  Array send(send_type, {bytes[rank]}, false);
  Array receive(receive_type, bytes, listed);
  Array expected = receive;
  for (int peer = 0; peer < size_of(); ++peer) expected.put(peer, payload(sizes.seed, peer, 0, bytes[peer]));
  (sizes.in_place ? receive : send).put(sizes.in_place ? rank : 0, payload(sizes.seed, rank, 0, bytes[rank]));
  const void* from = sizes.in_place ? MPI_IN_PLACE : send.origin();
  const int count = sizes.in_place ? -1 : send.counts[0];
  if (listed) {
    MPI_Allgatherv(from, count, send_type, receive.origin(), receive.counts.data(),
                   receive.displacements.data(), receive_type, MPI_COMM_WORLD);
  } else {
    MPI_Allgather(from, count, send_type, receive.origin(), receive.counts[0], receive_type, MPI_COMM_WORLD);
  }
  ASSERT_TRUE(receive.bytes == expected.bytes) << "seed " << sizes.seed << ", up to " << sizes.largest;
}

void broadcast(std::size_t bytes, int root, std::uint64_t seed, MPI_Datatype type = MPI_BYTE) {
  Array buffer(type, {bytes}, false);
  Array expected = buffer;
  expected.put(0, payload(seed, root, 0, bytes));
  if (rank_in() == root) buffer.put(0, payload(seed, root, 0, bytes));
  MPI_Bcast(buffer.origin(), buffer.counts[0], type, root, MPI_COMM_WORLD);
  ASSERT_TRUE(buffer.bytes == expected.bytes) << bytes << " bytes from " << root;
}

// The MPI's own result is the reference here, since that is the promise.
void expect_the_mpis_bits(MPI_Datatype type, MPI_Op operation, int count, bool in_place) {
  static auto* const the_mpis =
      reinterpret_cast<decltype(&MPI_Allreduce)>(function_of_the_mpi("PMPI_Allreduce"));
  int size = 0;
  MPI_Type_size(type, &size);
  Bytes own = payload(count, rank_in(), size, static_cast<std::size_t>(count) * size);
  // Zeros for the logical operations, and ties for the located ones.
  for (std::size_t index = 0; index < own.size(); ++index) {
    if (mix(index / size + rank_in()) % 4 == 0 && (size < 8 || type != MPI_2INT || index % 8 < 4))
      own[index] = {};
    if (type == MPI_C_BOOL) own[index] &= std::byte{1};
  }
  Bytes expected(own.size());
  the_mpis(own.data(), expected.data(), count, type, operation, MPI_COMM_WORLD);
  Bytes result = in_place ? own : Bytes(own.size());
  MPI_Allreduce(in_place ? MPI_IN_PLACE : own.data(), result.data(), count, type, operation, MPI_COMM_WORLD);
  ASSERT_TRUE(result == expected) << count << " elements of " << size << " bytes";
}

double awkward_number(int rank, std::size_t index) {
  return std::ldexp(static_cast<double>(mix(pair_seed(index, rank, 0)) >> 11U),
                    static_cast<int>(rank % 5) - 53);
}

}  // namespace

class Hierarchical : public ::testing::Test {
  void TearDown() override {
    EXPECT_GT(calls_.gain(), 0);
    // A root that runs far ahead passes its calls through.
    EXPECT_GT(accelerated_.gain(), 0);
    EXPECT_EQ(accelerated_.gain() + empty_.gain() + late_readers_.gain(), calls_.gain());
  }

  Counter calls_{"calls"};
  Counter empty_{"empty"};
  Counter late_readers_{"late_readers"};
  Counter accelerated_{"accelerated"};
};

TEST_F(Hierarchical, NobodyLeavesABarrierBeforeTheLastHasEntered) {
  using Clock = std::chrono::steady_clock;  // Test hosts share it.
  for (int late = 0; late < size_of(); ++late) {
    if (rank_in() == late) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    Clock::time_point entered = Clock::now();
    MPI_Barrier(MPI_COMM_WORLD);
    const Clock::time_point left = Clock::now();
    MPI_Bcast(&entered, sizeof entered, MPI_BYTE, late, MPI_COMM_WORLD);
    EXPECT_GE(left, entered);
  }
}

TEST_F(Hierarchical, GathersOfEverySizeAndPattern) {
  std::uint64_t seed = 0;
  for (const std::size_t bytes : {0, 1, 24, 48, 49, 3000, 32768, 32769, 100'000}) {
    for (const Spread spread : {Spread::equal, Spread::mixed, Spread::sparse}) {
      for (const bool in_place : {false, true}) gather({spread, bytes, ++seed, in_place}, MPI_BYTE, MPI_BYTE);
    }
  }
}

TEST_F(Hierarchical, BroadcastsOfEverySizeFromEveryRoot) {
  for (const std::size_t bytes : {0, 1, 48, 49, 32768, 32769, 100'000}) {
    for (int root = 0; root < size_of(); ++root) broadcast(bytes, root, bytes);
  }
}

TEST_F(Hierarchical, ARootCannotOverrunALateReader) {
  if (rank_in() == size_of() - 1) std::this_thread::sleep_for(std::chrono::milliseconds(30));
  for (std::uint64_t seed = 0; seed < 120; ++seed)
    broadcast(seed % 40 < 25 ? 8 : 500, static_cast<int>(seed / 50) % size_of(), seed);
}

TEST_F(Hierarchical, OneRankAloneMayUseADerivedType) {
  const Type spaced(MPI_Type_vector, 3, 2, 3, MPI_INT);
  MPI_Datatype type = rank_in() == 0 ? spaced.get() : MPI_INT;
  for (const std::size_t units : {1, 50, 3000}) {
    gather({Spread::equal, units, 1}, type, MPI_INT, 24);
    gather({Spread::mixed, units, 2}, spaced.get(), type, 24);
    gather({Spread::mixed, units, 3, true}, MPI_INT, type, 24);
    for (const int root : {0, size_of() - 1}) broadcast(24 * units, root, 4, type);
  }
}

TEST_F(Hierarchical, ExactReductionsGiveTheMpisBits) {
  for (const int count : {0, 1, 7, 300, 20'000}) {
    for (MPI_Op operation :
         {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BXOR})
      expect_the_mpis_bits(count % 2 == 0 ? MPI_INT : MPI_UINT64_T, operation, count, count % 3 == 0);
    expect_the_mpis_bits(MPI_INTEGER, MPI_SUM, count, false);
    expect_the_mpis_bits(MPI_SHORT, MPI_MIN, count, false);
    expect_the_mpis_bits(MPI_BYTE, MPI_BOR, count, true);
    expect_the_mpis_bits(MPI_C_BOOL, MPI_LOR, count, false);
    expect_the_mpis_bits(MPI_2INT, MPI_MAXLOC, count, false);
  }
}

TEST(Reductions, OfUnusualTypesPassThrough) {
  const Counter unusual("unusual_reduction");
  expect_the_mpis_bits(MPI_UINT8_T, MPI_SUM, 100, false);
  expect_the_mpis_bits(MPI_SHORT, MPI_PROD, 100, false);
  EXPECT_EQ(unusual.gain(), 2);
}

// With --reorder-sums, under `auto`.
TEST(ReorderedSums, AreTheSameOnEveryRankAndInEveryCall) {
  for (int call = 0; call < 9; ++call) MPI_Barrier(MPI_COMM_WORLD);
  const Counter accelerated("accelerated");
  for (const int count : {2, 100, 6000}) {
    std::vector<double> own(count);
    for (std::size_t index = 0; index < own.size(); ++index) own[index] = awkward_number(rank_in(), index);
    std::vector<double> first(count);
    MPI_Allreduce(own.data(), first.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double last_sum = 0;
    for (int rank = 0; rank < size_of(); ++rank) last_sum += awkward_number(rank, own.size() - 1);
    EXPECT_NEAR(first.back(), last_sum, 1e-12);
    reinterpret_cast<decltype(&MPI_Bcast)>(function_of_the_mpi("PMPI_Bcast"))(first.data(), count, MPI_DOUBLE,
                                                                              0, MPI_COMM_WORLD);
    // Enough calls for the autotuner to try the MPI, if it were allowed to.
    for (int call = 0; call < 49; ++call) {
      if (call % 10 == 0 && rank_in() == call % size_of())
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      std::vector<double> sums = own;
      MPI_Allreduce(MPI_IN_PLACE, sums.data(), count / 2, MPI_C_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD);
      ASSERT_EQ(sums, first);
    }
  }
  EXPECT_EQ(accelerated.gain(), 150);
}

}  // namespace carpool::testing
