// A benchmark of programs that bundling could slow down, and of packing. For each case it prints the seconds
// of a whole step with the MPI's own functions, and with Carpool's once the autotuner has settled.
// Usage: hard_cases [CASE...]
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <span>
#include <thread>

#include "bench/counter.h"
#include "bench/implementation.h"
#include "bench/world.h"
#include "common/units.h"

namespace carpool {

using namespace bench;
namespace {

using namespace std::chrono_literals;

// One step of a program, on a communicator that has not been tuned yet.
using Step = std::function<void(const Implementation&, MPI_Comm)>;
using Case = std::function<Step(const World&)>;

Case equal_blocks(const std::vector<std::size_t>& sizes) {
  return [sizes](const World& world) {
    const std::vector<char> bytes(sizes.back() * world.ranks);
    return [sizes, sent = bytes, received = bytes](const Implementation& mpi, MPI_Comm comm) mutable {
      for (const std::size_t size : sizes) {
        const auto count = static_cast<int>(size);
        mpi.Alltoall(sent.data(), count, MPI_BYTE, received.data(), count, MPI_BYTE, comm);
      }
    };
  };
}

Step listed_blocks_in_turn(const World& world) {
  std::vector<int> places(world.ranks);
  for (int peer = 0; peer < world.ranks; ++peer) places[peer] = peer * static_cast<int>(4 * kMiB);
  const std::vector<char> bytes(4 * kMiB * world.ranks);
  return [places, sent = bytes, received = bytes](const Implementation& mpi, MPI_Comm comm) mutable {
    for (const std::size_t size : {std::size_t{8}, 4 * kMiB}) {
      const std::vector<int> counts(places.size(), static_cast<int>(size));
      mpi.Alltoallv(sent.data(), counts.data(), places.data(), MPI_BYTE, received.data(), counts.data(),
                    places.data(), MPI_BYTE, comm);
    }
  };
}

// All but the last rank form a ring. That one is late, and those who do not wait for it work meanwhile.
Step ring_beside_a_late_rank(const World& world) {
  const int ring = world.ranks - 1;
  const bool is_late = world.rank == ring;
  std::vector<int> counts(world.ranks);
  if (!is_late) counts[(world.rank + 1) % ring] = counts[(world.rank + ring - 1) % ring] = 1;
  std::vector<int> places(world.ranks);
  std::iota(places.begin(), places.end(), 0);
  return [=, received = places](const Implementation& mpi, MPI_Comm comm) mutable {
    if (is_late) std::this_thread::sleep_for(10ms);
    mpi.Alltoallv(places.data(), counts.data(), places.data(), MPI_INT, received.data(), counts.data(),
                  places.data(), MPI_INT, comm);
    if (!is_late) std::this_thread::sleep_for(10ms);
    the_mpi().Barrier(comm);
  };
}

Step gets_from_a_rank_in_a_barrier(const World& world) {
  MPI_Win window = MPI_WIN_NULL;
  int* number = nullptr;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, world.comm, &number, &window);
  const std::shared_ptr<MPI_Win> owner(new MPI_Win(window), [](MPI_Win* own) {
    MPI_Win_free(own);
    delete own;
  });
  return [owner, rank = world.rank, target = world.ranks - 1](const Implementation& mpi, MPI_Comm comm) {
    for (int get = 0, value = 0; rank == 0 && get < 10; ++get) {
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, *owner);
      MPI_Get(&value, 1, MPI_INT, target, 0, 1, MPI_INT, *owner);
      MPI_Win_unlock(target, *owner);
    }
    mpi.Barrier(comm);
  };
}

// NOLINTBEGIN(clang-analyzer-*): it follows neither std::function nor a wait through a pointer
// The receiver takes all of it before it enters the Alltoall, in which the sender waits.
Step large_send_across_an_alltoall(const World& world) {
  return [rank = world.rank, last = world.ranks - 1, alltoall = equal_blocks({8})(world),
          bytes = std::vector<char>(16 * kMiB)](const Implementation& mpi, MPI_Comm comm) mutable {
    MPI_Request request = MPI_REQUEST_NULL;
    const auto count = static_cast<int>(bytes.size());
    if (rank == 1) MPI_Isend(bytes.data(), count, MPI_BYTE, last, 0, comm, &request);
    if (rank == last) MPI_Recv(bytes.data(), count, MPI_BYTE, 1, 0, comm, MPI_STATUS_IGNORE);
    alltoall(mpi, comm);
    if (rank == 1) mpi.Wait(&request, MPI_STATUS_IGNORE);
  };
}

// All repeats together make over 10,000.
Step short_lived_communicators(const World& world) {
  return [alltoall = equal_blocks({8})(world)](const Implementation& mpi, MPI_Comm parent) {
    for (int made = 0; made < 225; ++made) {
      MPI_Comm comm = MPI_COMM_NULL;
      mpi.Comm_dup(parent, &comm);
      alltoall(mpi, comm);
      mpi.Comm_free(&comm);
    }
  };
}

// NOLINTEND(clang-analyzer-*)

// An Alltoallw of 64 KiB blocks, which lie in both buffers as runs of so many doubles, one block after
// another.
Case blocks_in_runs(int run, bool as_subarray) {
  return [=](const World& world) {
    constexpr int kDoubles = 8192;
    const std::array<int, 2> whole{kDoubles / run, run * world.ranks};
    const std::array<int, 2> part{whole[0], run};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (as_subarray) {
      MPI_Type_create_subarray(2, whole.data(), part.data(), std::array{0, 0}.data(), MPI_ORDER_C, MPI_DOUBLE,
                               &type);
    } else {
      MPI_Type_vector(whole[0], run, whole[1], MPI_DOUBLE, &type);
    }
    MPI_Type_commit(&type);
    std::vector<int> places(world.ranks);
    for (int peer = 0; peer < world.ranks; ++peer)
      places[peer] = peer * run * static_cast<int>(sizeof(double));
    const std::vector<double> numbers(places.size() * kDoubles);
    return [places, ones = std::vector(places.size(), 1), types = std::vector(places.size(), type),
            sent = numbers, received = numbers](const Implementation& mpi, MPI_Comm comm) mutable {
      mpi.Alltoallw(sent.data(), ones.data(), places.data(), types.data(), received.data(), ones.data(),
                    places.data(), types.data(), comm);
    };
  };
}

double seconds_a_step(const World& world, const Step& step, const Implementation& mpi, MPI_Comm comm,
                      int steps) {
  the_mpi().Barrier(comm);
  step(mpi, comm);
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; done < steps; ++done) step(mpi, comm);
  return world.largest(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()) /
         steps;
}

// Past the set-up, and then until the autotuner times no call.
void settle(const Step& step, MPI_Comm comm) {
  constexpr int kStepsToSetUp = 9;
  for (int steps = 1;; ++steps) {
    const Counter raced("raced");
    step(carpool_itself(), comm);
    if (steps >= kStepsToSetUp && raced.gain() == 0) return;
  }
}

void measure_case(const World& world, const std::string& name, const Step& step) {
  constexpr double kRepeatSeconds = 0.05;
  constexpr std::size_t kRepeats = 15;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(world.comm, &comm);
  settle(step, comm);
  const int steps = static_cast<int>(kRepeatSeconds / seconds_a_step(world, step, the_mpi(), comm, 4)) + 2;
  const Counter calls("calls");
  const Counter accelerated("accelerated");
  std::array<std::array<double, kRepeats>, 2> seconds{};
  for (std::size_t repeat = 0; repeat < kRepeats; ++repeat) {
    seconds[0].at(repeat) = seconds_a_step(world, step, the_mpi(), comm, steps);
    seconds[1].at(repeat) = seconds_a_step(world, step, carpool_itself(), comm, steps);
  }
  for (auto& times : seconds) std::sort(times.begin(), times.end());
  if (world.rank == 0) {
    std::printf("%s: %g %g %g\n", name.c_str(), seconds[0][kRepeats / 2], seconds[1][kRepeats / 2],
                static_cast<double>(accelerated.gain()) / static_cast<double>(calls.gain()));
  }
  MPI_Comm_free(&comm);
}

void measure_cases(std::span<char*> names) {
  const std::map<std::string, Case> cases{{"small-blocks", equal_blocks({8})},
                                          {"large-blocks", equal_blocks({256 * kKiB})},
                                          {"sizes-in-turn", equal_blocks({8, 4 * kMiB})},
                                          {"listed-sizes-in-turn", listed_blocks_in_turn},
                                          {"late-rank", ring_beside_a_late_rank},
                                          {"one-sided", gets_from_a_rank_in_a_barrier},
                                          {"pending-send", large_send_across_an_alltoall},
                                          {"short-lived", short_lived_communicators},
                                          {"contiguous", blocks_in_runs(8192, false)},
                                          {"subarray-1024", blocks_in_runs(128, true)},
                                          {"subarray-128", blocks_in_runs(16, true)},
                                          {"vector-32", blocks_in_runs(4, false)},
                                          {"vector-8", blocks_in_runs(1, false)}};
  const World world;
  for (const char* name : names) measure_case(world, name, cases.at(name)(world));
}

}  // namespace
}  // namespace carpool

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  carpool::measure_cases({argv + 1, argv + argc});
  MPI_Finalize();
} catch (const std::exception& error) {
  carpool::warn(error.what());
  return 1;
}
