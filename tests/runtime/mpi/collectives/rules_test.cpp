// One test or more for each rule in docs/design.md that a single job can show.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <chrono>
#include <climits>
#include <numeric>
#include <thread>

#include "common/units.h"
#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

// Each rank's number for each peer, and what it should get back.
struct Numbers {
  Numbers() : sent(size_of()), received(size_of(), -1), expected(size_of()) {
    for (int peer = 0; peer < size_of(); ++peer) {
      sent[peer] = 1000 * rank_in() + peer;
      expected[peer] = 1000 * peer + rank_in();
    }
  }

  std::vector<int> sent;
  std::vector<int> received;
  std::vector<int> expected;
};

// How often this rank sleeps in an Alltoall for which the last rank is late.
long sleeps_in_a_long_wait() {
  AlltoallSpec{{Spread::equal, 8, 1}}.run();
  if (rank_in() == size_of() - 1) std::this_thread::sleep_for(std::chrono::milliseconds(300));
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_THREAD, &before);
  AlltoallSpec{{Spread::equal, 8, 2}}.run();
  getrusage(RUSAGE_THREAD, &after);
  return after.ru_nvcsw - before.ru_nvcsw;
}

}  // namespace

class Rules : public ::testing::Test {
  void TearDown() override { EXPECT_EQ(accelerated_.gain(), calls_.gain()); }

  Counter calls_{"calls"};
  Counter accelerated_{"accelerated"};
};

TEST_F(Rules, SamePathWhenOnlyOneRankUsesADerivedTypeOrLargeCounts) {
  const Type spaced(MPI_Type_vector, 3, 2, 3, MPI_INT);
  for (const std::size_t units : {1, 50, 6000}) {
    for (int odd_rank = 0; odd_rank < std::min(2, size_of()); ++odd_rank) {
      MPI_Datatype type = rank_in() == odd_rank ? spaced.get() : MPI_INT;
      AlltoallSpec{{Spread::equal, units, 1}, 24, type, MPI_INT, MPI_COMM_WORLD, false, rank_in() != odd_rank}
          .run();
      AlltoallSpec{{Spread::mixed, units, 2}, 24, MPI_INT, type, MPI_COMM_WORLD, true, rank_in() == odd_rank}
          .run();
      AlltoallSpec{{Spread::equal, units, 3, true}, 24, type, type}.run();
    }
  }
}

TEST_F(Rules, SamePathForARankWithNothingToSend) { AlltoallSpec{{Spread::one_silent_rank, 3000, 4}}.run(); }

TEST_F(Rules, BytesACountOfZeroMatchesManyEmptyElements) {
  const Type empty(MPI_Type_contiguous, 0, MPI_INT);
  Numbers numbers;
  const bool is_odd = rank_in() % 2 == 1;
  const std::vector<int> counts(size_of(), is_odd ? 7 : 0);
  const std::vector<int> displacements(size_of(), 0);
  MPI_Datatype type = is_odd ? empty.get() : MPI_INT;
  MPI_Alltoall(numbers.sent.data(), counts[0], type, numbers.received.data(), 0, MPI_INT, MPI_COMM_WORLD);
  MPI_Alltoallv(numbers.sent.data(), displacements.data(), displacements.data(), MPI_INT,
                numbers.received.data(), counts.data(), displacements.data(), type, MPI_COMM_WORLD);
  MPI_Alltoall(nullptr, 0, MPI_INT, nullptr, 0, MPI_INT, MPI_COMM_WORLD);
  EXPECT_EQ(numbers.received, std::vector(size_of(), -1));
  AlltoallSpec{{Spread::equal, 8, 5}}.run();
}

TEST_F(Rules, BytesInPlaceNeverReadsTheSendArguments) {
  Numbers numbers;
  const std::vector<int> original = numbers.sent;
  MPI_Alltoall(MPI_IN_PLACE, -5, MPI_DATATYPE_NULL, numbers.sent.data(), 1, MPI_INT, MPI_COMM_WORLD);
  EXPECT_EQ(numbers.sent, numbers.expected);

  const std::vector<int> counts(size_of(), 1);
  std::vector<int> displacements(size_of());
  std::iota(displacements.begin(), displacements.end(), 0);
  MPI_Alltoallv(MPI_IN_PLACE, nullptr, nullptr, MPI_DATATYPE_NULL, numbers.sent.data(), counts.data(),
                displacements.data(), MPI_INT, MPI_COMM_WORLD);
  EXPECT_EQ(numbers.sent, original);
}

TEST_F(Rules, BytesANullBufferMayBeMpiBottom) {
  Numbers numbers;
  const auto absolute = [](std::vector<int>& array) {
    MPI_Aint address = 0;
    MPI_Get_address(array.data(), &address);
    return Type(MPI_Type_create_hindexed_block, 1, 1, &address, MPI_INT);
  };
  MPI_Alltoall(MPI_BOTTOM, 1, absolute(numbers.sent).get(), MPI_BOTTOM, 1, absolute(numbers.received).get(),
               MPI_COMM_WORLD);
  EXPECT_EQ(numbers.received, numbers.expected);
}

// MPICH refuses this legal call unless its check is off, so a rank that makes it must not go there alone.
TEST_F(Rules, SamePathWhenOneRankSendsAndReceivesWithinOneArray) {
  Numbers numbers;
  std::vector<int> both = numbers.sent;
  both.resize(2 * both.size());
  const std::vector<int> counts(size_of(), 1);
  std::vector<int> displacements(both.size());
  std::iota(displacements.begin(), displacements.end(), 0);
  MPI_Alltoallv(rank_in() == 0 ? both.data() : numbers.sent.data(), counts.data(), displacements.data(),
                MPI_INT, both.data(), counts.data(), &displacements[size_of()], MPI_INT, MPI_COMM_WORLD);
  EXPECT_EQ(std::vector(both.begin() + size_of(), both.end()), numbers.expected);
}

TEST_F(Rules, BytesOffsetsPassFourGiB) {
  constexpr std::size_t kExtent = 5 * kGiB;
  const std::size_t bytes = kExtent * size_of();
  void* space =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(space, MAP_FAILED);
  Numbers numbers;
  const Type far_apart(MPI_Type_create_resized, MPI_INT, 0, kExtent);
  MPI_Alltoall(numbers.sent.data(), 1, MPI_INT, space, 1, far_apart.get(), MPI_COMM_WORLD);
  for (int peer = 0; peer < size_of(); ++peer) {
    EXPECT_EQ(static_cast<int*>(space)[peer * kExtent / sizeof(int)], numbers.expected[peer]);
  }
  munmap(space, bytes);
}

// The first rank is inside the Alltoall while the last is still in a send that needs the first to poll.
TEST_F(Rules, KeepMovingForAPeerBlockedInASend) {
  const int last = size_of() - 1;
  AlltoallSpec{{Spread::equal, 8, 6}}.run();
  const Bytes message = payload(7, last, 0, 3 * kMiB);
  Bytes receive_buffer(message.size());
  const auto bytes = static_cast<int>(message.size());
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) MPI_Irecv(receive_buffer.data(), bytes, MPI_BYTE, last, 0, MPI_COMM_WORLD, &request);
  if (rank_in() == last) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    MPI_Ssend(message.data(), bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
  AlltoallSpec{{Spread::equal, 8, 8}}.run();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_TRUE(rank_in() != 0 || receive_buffer == message);
}

TEST_F(Rules, KeepMovingButBackOff) {
  const long sleeps = sleeps_in_a_long_wait();
  EXPECT_TRUE(rank_in() == size_of() - 1 || sleeps >= 5) << sleeps;
}

TEST_F(Rules, KeepMovingForOneSidedCallsWithoutSleeping) {
  if (size_of() == 1) GTEST_SKIP();
  int* total = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&total),
                   &window);
  *total = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  const int one = 1;
  for (int turn = 0; rank_in() == size_of() - 1 && turn < 20; ++turn) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_unlock(0, window);
  }
  AlltoallSpec{{Spread::equal, 8, 9}}.run();
  EXPECT_EQ(*total, rank_in() == 0 ? 20 : 0);
  // A contended lock in the kernel counts as a sleep too, but not in every wait.
  long fewest = LONG_MAX;
  for (long tries = 0, most = 5; tries < 6 && most >= 5; ++tries) {
    most = fewest = std::min(fewest, sleeps_in_a_long_wait());
    MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  }
  EXPECT_LT(fewest, 5);
  MPI_Win_free(&window);
}

// The sender wipes its buffer as soon as the call returns, which must not be before the late rank comes to
// read.
TEST_F(Rules, ReturnOnlyWhenTheBuffersAreTheUsersAgain) {
  const std::vector<int> none(size_of(), 0);
  std::vector<int> to_last = none;
  std::vector<int> from_first = none;
  const int last = size_of() - 1;
  const Bytes message = payload(10, 0, last, kMiB);
  if (rank_in() == 0) to_last[last] = kMiB;
  if (rank_in() == last) from_first[0] = kMiB;
  Bytes send_buffer = message;
  Bytes receive_buffer(kMiB);
  AlltoallSpec{{Spread::equal, 8, 10}}.run();
  if (rank_in() == last) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  MPI_Alltoallv(send_buffer.data(), to_last.data(), none.data(), MPI_BYTE, receive_buffer.data(),
                from_first.data(), none.data(), MPI_BYTE, MPI_COMM_WORLD);
  std::fill(send_buffer.begin(), send_buffer.end(), std::byte{0});
  EXPECT_TRUE(rank_in() != last || receive_buffer == message);
}

TEST_F(Rules, InvisibleToAWildcardReceive) {
  int message = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm fresh = dup_of_world();
  for (MPI_Comm comm : {MPI_COMM_WORLD, fresh}) {
    MPI_Irecv(&message, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    AlltoallSpec{{Spread::mixed, 100'000, 11}, 1, MPI_BYTE, MPI_BYTE, comm}.run();
    int has_matched = 0;
    MPI_Test(&request, &has_matched, MPI_STATUS_IGNORE);
    ASSERT_EQ(has_matched, 0);
    MPI_Send(&has_matched, 1, MPI_INT, rank_in(), 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&fresh);
}

TEST_F(Rules, InvisibleToAttributeCallbacks) {
  static int callbacks = 0;
  const auto copy = [](auto, int, void*, void*, void*, int* copied) { return *copied = 0 * ++callbacks; };
  const auto forget = [](auto, int, void*, void*) { return 0 * ++callbacks; };
  int comm_key = 0;
  int type_key = 0;
  MPI_Comm_create_keyval(copy, forget, &comm_key, nullptr);
  MPI_Type_create_keyval(copy, forget, &type_key, nullptr);
  MPI_Comm comm = dup_of_world();
  MPI_Comm_set_attr(comm, comm_key, nullptr);
  {
    const Type inner(MPI_Type_vector, 2, 1, 2, MPI_INT);
    const Type outer(MPI_Type_contiguous, 3, inner.get());
    MPI_Type_set_attr(inner.get(), type_key, nullptr);
    MPI_Type_set_attr(outer.get(), type_key, nullptr);
    AlltoallSpec{{Spread::mixed, 5000, 12}, 24, outer.get(), inner.get(), comm}.run();
    EXPECT_EQ(callbacks, 0);
  }
  MPI_Comm_free(&comm);
  EXPECT_EQ(callbacks, 3);
  MPI_Comm_free_keyval(&comm_key);
  MPI_Type_free_keyval(&type_key);
}

TEST(Intercommunicators, PassThroughUntilMerged) {
  if (size_of() == 1) GTEST_SKIP();
  const int side = rank_in() % 2;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
  MPI_Comm intercomm = MPI_COMM_NULL;
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 0, &intercomm);
  const std::vector<int> sent(size_of(), rank_in());
  std::vector<int> received(size_of(), -1);
  const Counter passed("intercommunicator");
  MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, intercomm);
  EXPECT_EQ(passed.gain(), 1);
  EXPECT_EQ(received[0], 1 - side);

  MPI_Comm merged = MPI_COMM_NULL;
  MPI_Intercomm_merge(intercomm, side, &merged);
  AlltoallSpec{{Spread::mixed, 30'000, 13}, 1, MPI_BYTE, MPI_BYTE, merged}.run();
  for (MPI_Comm* comm : {&merged, &intercomm, &half}) MPI_Comm_free(comm);
}

}  // namespace carpool::testing
