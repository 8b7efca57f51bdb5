// Under MPI_THREAD_MULTIPLE.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <deque>
#include <thread>

#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

constexpr int kThreads = 3;

// Each thread has a communicator, and they begin in another order on each rank.
template <typename Work>
void on_threads(const Work& work) {
  int level = 0;
  MPI_Query_thread(&level);
  ASSERT_EQ(level, MPI_THREAD_MULTIPLE);
  std::array<MPI_Comm, kThreads> comms{};
  for (MPI_Comm& comm : comms) {
    // This leaves the set-up to the first call.
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  std::array<std::thread, kThreads> threads;
  for (int index = 0; index < kThreads; ++index) {
    threads[index] = std::thread([&, index] {
      std::this_thread::sleep_for(std::chrono::milliseconds((index + rank_in()) % kThreads * 20));
      work(comms[index], static_cast<std::uint64_t>(index));
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

}  // namespace

TEST(Threads, UseAndSetUpCommunicatorsAtOnceInEveryForm) {
  constexpr int kCalls = 42;
  // MPICH 4.0 by itself garbles a nonblocking call in place whose type has gaps.
  const std::uint64_t in_place_forms = has_progress_hook() ? 2 : 1;
  const Type spaced(MPI_Type_vector, 2, 1, 2, MPI_INT);
  const Counter accelerated("accelerated");
  const Counter without_hook("no_hook");
  const Counter without_region("no_lease");
  on_threads([&](MPI_Comm comm, std::uint64_t index) {
    for (std::uint64_t seed = 0; seed < kCalls; ++seed) {
      AlltoallSpec spec{{Spread::mixed, 20'000, seed * kThreads + index, seed % 6 < in_place_forms},
                        8,
                        spaced.get(),
                        MPI_INT,
                        comm};
      spec.form = static_cast<Form>(seed % 3);
      spec.typed = seed % 5 == 0;
      spec.run_on_any_path();
      std::uint64_t sum = seed + index;
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_UINT64_T, MPI_SUM, comm);
      EXPECT_EQ(sum, (seed + index) * size_of());
    }
  });
  // Set-ups that run at once may plan with the same room, and the last then finds it taken.
  EXPECT_EQ(accelerated.gain() + without_hook.gain() + without_region.gain(), 2 * kThreads * kCalls);
  EXPECT_GT(accelerated.gain(), kThreads * kCalls / 2);
}

TEST(Threads, WaitForCallsThatAnotherHasStarted) {
  if (!has_progress_hook()) GTEST_SKIP();
  const Counter accelerated("accelerated");
  for (std::uint64_t round = 0; round < 10; ++round) {
    std::deque<AlltoallCall> calls;
    std::array<std::thread, kThreads> threads;
    for (std::thread& thread : threads) {
      AlltoallSpec spec{{Spread::mixed, 50'000, round * kThreads + calls.size()}};
      spec.form = Form::nonblocking;
      thread = std::thread([&call = calls.emplace_back(spec)] { call.wait_and_check(); });
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (std::thread& thread : threads) thread.join();
  }
  EXPECT_EQ(accelerated.gain(), 10 * (kThreads + 1));
}

// Under `auto`. The barriers score the request's autotuner while another thread starts it.
TEST(ThreadsAutotuning, APersistentRequestBesideBlockingCalls) {
  const Counter explored("raced");
  on_threads([](MPI_Comm comm, std::uint64_t index) {
    AlltoallSpec spec{{Spread::equal, 100, index}, 1, MPI_BYTE, MPI_BYTE, comm};
    spec.form = Form::persistent;
    AlltoallCall call(spec);
    std::thread starter([&call] {
      for (int start = 0; start < 60; ++start) {
        call.refill();
        MPI_Start(&call.request);
        call.wait_and_check();
      }
    });
    for (int barrier = 0; barrier < 60; ++barrier) MPI_Barrier(comm);
    starter.join();
  });
  EXPECT_GT(explored.gain(), 0);
}

}  // namespace carpool::testing
