// The nonblocking and persistent forms.
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <deque>
#include <functional>

#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

AlltoallSpec assorted(std::uint64_t seed, Form form, MPI_Comm comm = MPI_COMM_WORLD) {
  const std::uint64_t draw = mix(seed);
  AlltoallSpec spec{{static_cast<Spread>(draw % 3), std::size_t{100'000} >> (draw >> 8U) % 4 * 4, seed,
                     (draw >> 16U) % 4 == 0}};
  // Open MPI 4.1.4 by itself loses count of its tags if such a call has no bytes on some ranks.
  const bool reaches_the_mpi = form == Form::persistent || std::getenv("CARPOOL_VERIFY") != nullptr;
  if (reaches_the_mpi && spec.sizes.in_place) spec.sizes.spread = Spread::equal;
  spec.comm = comm;
  spec.typed = (draw >> 24U) % 3 == 0;
  spec.large_counts = (draw >> 32U) % 2 == 0;
  spec.form = form;
  return spec;
}

void start_if_persistent(AlltoallCall& call, Form form) {
  if (form == Form::persistent) MPI_Start(&call.request);
}

using Four = std::array<MPI_Request, 4>;

// Each ends all four requests, by calls of one function.
std::vector<std::function<void(Four&)>> ways_to_end() {
  const auto until_all = [](auto step) {
    return [step](Four& requests) {
      for (int ended = 0; ended < 4;) ended += step(requests.data(), ended);
    };
  };
  return {until_all([](MPI_Request* all, int ended) { return MPI_Wait(&all[ended], MPI_STATUS_IGNORE) + 1; }),
          until_all([](MPI_Request* all, int /*ended*/) {
            return MPI_Waitall(4, all, std::array<MPI_Status, 4>().data()) + 4;
          }),
          until_all([](MPI_Request* all, int /*ended*/) {
            int index = 0;
            MPI_Waitany(4, all, &index, MPI_STATUS_IGNORE);
            EXPECT_NE(index, MPI_UNDEFINED);
            return 1;
          }),
          until_all([](MPI_Request* all, int /*ended*/) {
            int count = 0;
            MPI_Waitsome(4, all, &count, std::array<int, 4>().data(), std::array<MPI_Status, 4>().data());
            EXPECT_GT(count, 0);
            return count;
          }),
          until_all([](MPI_Request* all, int ended) {
            int flag = 0;
            MPI_Test(&all[ended], &flag, MPI_STATUS_IGNORE);
            return flag;
          }),
          until_all([](MPI_Request* all, int /*ended*/) {
            int flag = 0;
            MPI_Testall(4, all, &flag, std::array<MPI_Status, 4>().data());
            return 4 * flag;
          }),
          until_all([](MPI_Request* all, int /*ended*/) {
            int index = 0;
            int flag = 0;
            MPI_Testany(4, all, &index, &flag, MPI_STATUS_IGNORE);
            EXPECT_TRUE(flag == 0 || index != MPI_UNDEFINED);
            return flag;
          }),
          until_all([](MPI_Request* all, int /*ended*/) {
            int count = 0;
            MPI_Testsome(4, all, &count, std::array<int, 4>().data(), std::array<MPI_Status, 4>().data());
            EXPECT_GE(count, 0);
            return count;
          })};
}

}  // namespace

class Pending : public ::testing::Test {
  void SetUp() override {
    if (!has_progress_hook()) GTEST_SKIP();
  }
  void TearDown() override { EXPECT_EQ(accelerated_.gain(), calls_.gain()); }

  Counter calls_{"calls"};
  Counter accelerated_{"accelerated"};
};

TEST(Forms, AreServedWhereThereIsAHook) {
  for (std::uint64_t seed = 0; seed < (has_progress_hook() ? 50 : 6); ++seed)
    assorted(seed, seed % 2 == 0 ? Form::nonblocking : Form::persistent).run();
  AlltoallSpec empty{{Spread::equal, 0}};
  empty.form = Form::nonblocking;
  empty.run();
}

// The blocked rank may be a leader, and nothing but the MPI's hook moves it.
TEST_F(Pending, EndWhileEachRankInTurnIsBlockedInAReceive) {
  for (int turn = 0; turn < 2 * size_of() && size_of() > 1; ++turn) {
    const int blocked = turn / 2;
    const int peer = (blocked + 1 + size_of() / 2 * (size_of() > 2 ? 1 : 0)) % size_of();
    AlltoallSpec spec{{Spread::mixed, 200'000, static_cast<std::uint64_t>(turn)}};
    spec.form = turn % 2 == 0 ? Form::nonblocking : Form::persistent;
    AlltoallCall call(spec);
    start_if_persistent(call, spec.form);
    if (rank_in() == blocked) MPI_Recv(nullptr, 0, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&call.request, MPI_STATUS_IGNORE);
    if (rank_in() == peer) MPI_Send(nullptr, 0, MPI_INT, blocked, 0, MPI_COMM_WORLD);
    call.check();
  }
}

TEST_F(Pending, StartWithoutTheOtherRanksAlsoOnANewCommunicator) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm);
  if (rank_in() > 0) MPI_Recv(nullptr, 0, MPI_INT, rank_in() - 1, 0, comm, MPI_STATUS_IGNORE);
  std::deque<AlltoallCall> calls;
  for (std::uint64_t seed = 0; seed < 20; ++seed) calls.emplace_back(assorted(seed, Form::nonblocking, comm));
  if (rank_in() + 1 < size_of()) MPI_Send(nullptr, 0, MPI_INT, rank_in() + 1, 0, comm);
  assorted(20, Form::blocking, comm).run_on_any_path();
  for (; !calls.empty(); calls.pop_back()) calls.back().wait_and_check();
  MPI_Comm_free(&comm);
}

TEST_F(Pending, EndWhileOthersAreInACollectiveOfAnotherCommunicator) {
  MPI_Comm other = dup_of_world();
  for (int waiter = 0; waiter < size_of(); ++waiter) {
    AlltoallCall call(assorted(waiter, Form::nonblocking));
    if (rank_in() == waiter) MPI_Wait(&call.request, MPI_STATUS_IGNORE);
    MPI_Barrier(other);
    call.wait_and_check();
  }
  MPI_Comm_free(&other);
}

TEST_F(Pending, MixWithTheMpisRequestsInEveryWaitAndTest) {
  AlltoallCall persistent(assorted(1, Form::persistent));
  const int rank = rank_in();
  const int before = (rank + size_of() - 1) % size_of();
  for (std::uint64_t seed = 0; const auto& end_all : ways_to_end()) {
    Four requests{persistent.request};
    int message = -1;
    MPI_Recv_init(&message, 1, MPI_INT, before, 0, MPI_COMM_WORLD, &requests[1]);
    persistent.refill();
    MPI_Startall(2, requests.data());
    AlltoallCall nonblocking(assorted(++seed, Form::nonblocking));
    requests[2] = nonblocking.request;
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size_of(), 0, MPI_COMM_WORLD, &requests[3]);
    end_all(requests);
    EXPECT_EQ(requests[0], persistent.request);
    EXPECT_EQ(message, before);
    persistent.check();
    nonblocking.check();
    nonblocking.request = requests[2];
    MPI_Request_free(&requests[1]);
  }
}

TEST_F(Pending, HaveEndedOnceTheirStatusSaysSo) {
  for (const Form form : {Form::nonblocking, Form::persistent}) {
    AlltoallCall call(assorted(7, form));
    start_if_persistent(call, form);
    for (int flag = 0; flag == 0;) MPI_Request_get_status(call.request, &flag, MPI_STATUS_IGNORE);
    call.check();
    MPI_Status status{};
    MPI_Wait(&call.request, &status);
    int was_cancelled = 1;
    MPI_Test_cancelled(&status, &was_cancelled);
    EXPECT_EQ(was_cancelled, 0);
  }
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
  AlltoallCall call(assorted(8, Form::persistent));
  MPI_Start(&call.request);
  for (int flag = 0; flag == 0;)
    MPI_Request_get_status_all(1, &call.request, &flag, std::array<MPI_Status, 1>().data());
  call.check();
  MPI_Wait(&call.request, MPI_STATUS_IGNORE);
#endif
}

TEST_F(Pending, PersistentRequestsStartInAnyOrder) {
  std::deque<AlltoallCall> calls;
  for (std::uint64_t seed = 0; seed < 4; ++seed) calls.emplace_back(assorted(seed, Form::persistent));
  for (int round = 0; round < 5; ++round) {
    Four requests{};
    for (int turn = 0; turn < 4; ++turn) {
      AlltoallCall& call = calls[(turn + round * rank_in()) % 4];
      call.refill();
      if (turn == rank_in() % 4) MPI_Barrier(MPI_COMM_WORLD);
      MPI_Start(&call.request);
      requests.at(turn) = call.request;
    }
    MPI_Waitall(4, requests.data(), std::array<MPI_Status, 4>().data());
    for (AlltoallCall& call : calls) call.check();
  }
}

TEST_F(Pending, OutliveTheirTypesAndCommunicator) {
  for (const Form form : {Form::nonblocking, Form::persistent}) {
    MPI_Comm comm = dup_of_world();
    std::deque<AlltoallCall> calls;
    // So that the last rank's messages are posted when all is freed everywhere else.
    const bool is_last = rank_in() == size_of() - 1 && rank_in() > 0;
    if (is_last && form == Form::nonblocking)
      MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (const bool typed : {false, true}) {
      const Type spaced(MPI_Type_vector, 3, 2, 3, MPI_INT);
      calls.emplace_back(AlltoallSpec{
          {Spread::mixed, 8000, 3}, 24, spaced.get(), spaced.get(), comm, true, false, typed, form});
    }
    MPI_Comm_free(&comm);
    const Type successor(MPI_Type_vector, 2, 3, 7, MPI_SHORT);
    if (rank_in() == 0 && size_of() > 1 && form == Form::nonblocking)
      MPI_Send(nullptr, 0, MPI_INT, size_of() - 1, 0, MPI_COMM_WORLD);
    for (AlltoallCall& call : calls) {
      start_if_persistent(call, form);
      call.wait_and_check();
    }
  }
}

TEST_F(Pending, GoOnWhenTheirRequestIsFreed) {
  AlltoallCall call(assorted(9, Form::nonblocking));
  MPI_Request_free(&call.request);
  MPI_Barrier(MPI_COMM_WORLD);
  call.check();
}

}  // namespace carpool::testing
