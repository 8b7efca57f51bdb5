// Nothing grows with the number of calls. SOAK_CALLS says how many are made.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <iostream>
#include <set>
#include <thread>

#include "common/format.h"
#include "common/units.h"
#include "runtime/mpi/faults/gauges.h"
#include "runtime/mpi/faults/mixture.h"
#include "support/trial.h"

namespace carpool::testing {

namespace {

constexpr int kStretches = 7;

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
constexpr std::size_t kHeapAllowance = 2 * kMiB;  // In some runs MPICH 4.0 by itself gains a byte a call.
#else
constexpr std::size_t kHeapAllowance = 128 * kKiB;  // A seventh of a byte for each call of a million.
#endif

long long soak_calls() {
  const char* calls = std::getenv("SOAK_CALLS");
  return calls == nullptr ? 0 : std::stoll(calls);
}

long long allowance(const std::string& gauge) {
  const long long heap = kHeapAllowance * std::max(1LL, soak_calls() / 1'000'000);
  if (gauge == "heap") return heap;
  if (gauge == "resident") return heap + kMiB;
  return gauge == "arena" ? kMiB : 0;
}

// A pool, as UCX has them, takes a step whenever the ranks drift further apart than ever. A leak takes one in
// every stretch. So memory is judged by the median stretch.
long long growth(const std::string& gauge, const std::vector<Gauges>& readings) {
  const long long whole = readings.back().at(gauge) - readings.front().at(gauge);
  if (allowance(gauge) == 0 && gauge != "mappings") return whole;
  std::vector<long long> steps;
  for (std::size_t index = 1; index < readings.size(); ++index)
    steps.push_back(readings[index].at(gauge) - readings[index - 1].at(gauge));
  std::sort(steps.begin(), steps.end());
  return std::min<long long>(whole, steps[steps.size() / 2] * std::ssize(steps));
}

std::set<std::string> those_that_grew(const std::vector<Gauges>& readings) {
  std::set<std::string> names;
  for (const auto& gauge : readings.front()) {
    if (growth(gauge.first, readings) > allowance(gauge.first)) names.insert(gauge.first);
  }
  return names;
}

std::string changes(const Gauges& before, const Gauges& after) {
  std::string text;
  for (const auto& [name, value] : after)
    text += formatted("{} {}{:+}; ", name, before.at(name), value - before.at(name));
  return text;
}

// The first reading grows the MPI's own tables.
Gauges settled_gauges() {
  read_gauges();
  return read_gauges();
}

// The first stretch is left out, as a warm-up.
std::vector<Gauges> soak(long long calls, const auto& after_each_stretch) {
  Mixture mixture;
  std::vector<Gauges> readings;
  for (int stretch = 1; stretch <= kStretches + 1; ++stretch) {
    mixture.run_until(calls * stretch / (kStretches + 1));
    after_each_stretch();
    readings.push_back(settled_gauges());
  }
  return readings;
}

void leak_handles() {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(3, MPI_INT, &type);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Recv_init(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  // Open MPI numbers these two only when asked. Others that leak there show on the heap.
  static_cast<void>(MPI_Type_c2f(type));
  static_cast<void>(MPI_Request_c2f(request));
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, nullptr);
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  const int first = 0;
  MPI_Group_incl(group, 1, &first, &group);
}

}  // namespace

TEST(Mixture, IsRight) { Mixture().run_until(1); }

TEST(Soak, NothingGrows) {
  ASSERT_GT(soak_calls(), 0);
  const std::vector<Gauges> readings = soak(soak_calls(), [] {});
  std::cout << formatted("rank {}: {}\n", rank_in(), changes(readings.front(), readings.back()))
            << std::flush;
  EXPECT_GT(readings.back().at("arena"), 0);
  EXPECT_EQ(those_that_grew(readings), std::set<std::string>{});
}

TEST(Gauges, SeeASteadyLeakInASoak) {
  std::vector<Bytes> leaked;
  const std::vector<Gauges> readings = soak(4000, [&] { leaked.emplace_back(kHeapAllowance / 4); });
  EXPECT_TRUE(those_that_grew(readings).contains("heap"));
}

TEST(Gauges, SeePlantedLeaks) {
  const Gauges before = settled_gauges();
  leak_handles();
  ASSERT_GE(open("/dev/null", O_RDONLY), 0);
  std::thread(pause).detach();
  ASSERT_NE(mmap(nullptr, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
  const Bytes kept = payload(0, 0, 0, 4 * kMiB);
  // Each live communicator holds a region, and a large block takes scratch space.
  for (std::uint64_t leak = 0; leak < 40; ++leak) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    Trial{{Spread::equal, 60'000, leak}, 1, MPI_BYTE, MPI_BYTE, comm}.run();
  }

  std::set<std::string> all;
  for (const auto& gauge : before) all.insert(gauge.first);
  EXPECT_EQ(those_that_grew({before, read_gauges()}), all);
}

}  // namespace carpool::testing
