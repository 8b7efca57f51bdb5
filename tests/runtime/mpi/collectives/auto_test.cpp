// Autotuning under `auto`, in which the path changes while every byte is checked.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <chrono>
#include <deque>
#include <numeric>
#include <thread>
#include <vector>

#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

// Repeats until no call of a round is part of an exploration.
template <typename Round>
void repeat_until_settled(const Round& round) {
  constexpr int kMostRounds = 1500;
  for (int rounds = 1; rounds < kMostRounds; ++rounds) {
    const Counter explored("raced");
    const Counter not_set_up("not_set_up");
    round(static_cast<std::uint64_t>(rounds));
    if (explored.gain() + not_set_up.gain() == 0 && rounds > 10) return;
  }
  ADD_FAILURE() << "the autotuners never settled";
}

// Only the config that bundles up to 1 KiB sends such blocks directly.
constexpr int kOverOneKiB = 3000;

template <typename Call>
void expect_direct_protocol_after_first_round(const Call& call) {
  constexpr int kCallsOfOneTrial = 7;
  constexpr std::uint64_t kCallsBeforeASecondExploration = 200;
  int direct_calls = 0;
  for (std::uint64_t seed = 0; seed < kCallsBeforeASecondExploration && direct_calls <= kCallsOfOneTrial;
       ++seed) {
    // With a late rank, no candidate is so much slower that it drops out after one round.
    if (rank_in() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const Counter direct("direct");
    call(seed);
    if (direct.gain() > 0) ++direct_calls;
  }
  EXPECT_GT(direct_calls, kCallsOfOneTrial);
}

}  // namespace

class Autotuning : public ::testing::Test {
 protected:
  Autotuning() { MPI_Comm_dup(MPI_COMM_WORLD, &comm); }
  ~Autotuning() override { MPI_Comm_free(&comm); }

  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_GT(accelerated_.gain(), 0);
    EXPECT_GT(trials_of_the_mpi_.gain(), 0);
  }

  AlltoallSpec spec(Sizes sizes, Form form = Form::blocking) const {
    return {.sizes = sizes, .comm = comm, .form = form};
  }

  MPI_Comm comm = MPI_COMM_NULL;

 private:
  Counter accelerated_{"accelerated"};
  Counter trials_of_the_mpi_{"trial"};
};

TEST_F(Autotuning, SeveralKindsOfCallAtOnce) {
  repeat_until_settled([this](std::uint64_t seed) {
    spec({Spread::equal, seed % 2 == 0 ? 8U : 3000U, seed}).run_on_any_path();
    spec({Spread::mixed, 30'000, seed, seed % 3 == 0}).run_on_any_path();
    std::uint64_t number = seed;
    MPI_Bcast(&number, 1, MPI_UINT64_T, static_cast<int>(seed) % size_of(), comm);
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_UINT64_T, MPI_SUM, comm);
    ASSERT_EQ(number, seed * size_of());
  });
}

TEST_F(Autotuning, ConfigsStayInAnAlltoallwOfFreshTypes) {
  expect_direct_protocol_after_first_round([this](std::uint64_t seed) {
    AlltoallSpec call = spec({Spread::equal, kOverOneKiB, seed});
    call.typed = true;
    call.run_on_any_path();
  });
}

TEST_F(Autotuning, ConfigsStayInAnAlltoallwOfKnownTypes) {
  const std::vector<MPI_Datatype> types(size_of(), MPI_BYTE);
  const std::vector<int> counts(size_of(), kOverOneKiB);
  std::vector<int> displacements(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), displacements.begin(), 0);
  const std::vector<char> send(counts.size() * kOverOneKiB);
  std::vector<char> receive(send.size());
  expect_direct_protocol_after_first_round([&](std::uint64_t /*seed*/) {
    MPI_Alltoallw(send.data(), counts.data(), displacements.data(), types.data(), receive.data(),
                  counts.data(), displacements.data(), types.data(), comm);
  });
}

TEST_F(Autotuning, NonblockingCallsAreScoredInBlockingOnes) {
  if (!has_progress_hook()) GTEST_SKIP();
  repeat_until_settled([this](std::uint64_t seed) {
    // It passes through, but it blocks.
    short sum = 0;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_SHORT, MPI_SUM, comm);
    std::deque<AlltoallCall> calls;
    for (std::uint64_t call = 0; call < 3; ++call)
      calls.emplace_back(spec({Spread::mixed, 5000, 3 * seed + call}, Form::nonblocking));
    for (AlltoallCall& call : calls) call.wait_and_check();
  });
}

TEST(Inheritance, ACommunicatorOfAKnownShapeStartsWithoutTrials) {
  for (int made = 0; made < 2; ++made) {
    MPI_Comm comm = dup_of_world();
    const auto round = [comm](std::uint64_t seed) {
      AlltoallSpec{.sizes = {Spread::equal, 8, seed}, .comm = comm}.run_on_any_path();
    };
    const Counter explored("raced");
    repeat_until_settled(round);
    EXPECT_EQ(explored.gain() > 0, made == 0);
    MPI_Comm_free(&comm);
  }
}

TEST(ManyRanks, AreServedFromTheFirstAlltoallvsWithNoTrialOfTheMpi) {
  const Counter accelerated("accelerated");
  for (std::uint64_t seed = 0; seed < 100; ++seed)
    AlltoallSpec{.sizes = {Spread::mixed, 64, seed}}.run_on_any_path();
  EXPECT_GE(accelerated.gain(), 98);
}

// In a job that has told Open MPI not to yield.
TEST(IdleYield, IsTurnedOnWhileCoresAreShared) {
  for (int poll = 0, found = 0; poll < 100'000; ++poll)
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  const auto* yields = static_cast<const bool*>(dlsym(RTLD_DEFAULT, "opal_progress_yield_when_idle"));
  EXPECT_EQ(yields != nullptr && *yields, carpool_count("shared_cores") == 1);
}

TEST(OnlyNonblocking, CallsAreServedFromTheFirst) {
  if (!has_progress_hook()) GTEST_SKIP();
  MPI_Comm copy = dup_of_world();
  for (MPI_Comm comm : {MPI_COMM_WORLD, copy}) {
    const Counter accelerated("accelerated");
    AlltoallSpec{.sizes = {Spread::equal, 8, 1}, .comm = comm, .form = Form::nonblocking}.run_on_any_path();
    double number = 1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_EQ(number, size_of());
#ifdef OPEN_MPI
    EXPECT_EQ(accelerated.gain(), 2);
#else
    EXPECT_EQ(accelerated.gain(), 1);
#endif
  }
  MPI_Comm_free(&copy);
}

// In two rounds of three, the ranks are at different starts when they block.
TEST_F(Autotuning, PersistentRequestsAreScoredWhenAllHaveStartedThemAlike) {
  if (!has_progress_hook()) GTEST_SKIP();
  AlltoallCall call(spec({Spread::mixed, 5000, 1}, Form::persistent));
  repeat_until_settled([&](std::uint64_t round) {
    const bool blocks_first = mix(round) % 3 == 0 || rank_in() % 2 == 0;
    double number = 0;
    if (blocks_first) MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_SUM, comm);
    call.refill();
    MPI_Start(&call.request);
    if (!blocks_first) MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_SUM, comm);
    call.wait_and_check();
  });
}

}  // namespace carpool::testing
