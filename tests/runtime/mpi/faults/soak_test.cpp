// Nothing grows with the number of calls. SOAK_CALLS says how many are made.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <optional>
#include <set>
#include <string_view>
#include <thread>

#include "common/format.h"
#include "common/units.h"
#include "runtime/mpi/faults/resource_usage.h"
#include "support/alltoall_call.h"

namespace carpool::testing {

// Verified collectives of every form, on the world and on communicators and types that are made and freed.
class RandomWorkload {
 public:
  RandomWorkload();

  // Until at least so many calls have been made in all.
  void run_until(long long calls);

 private:
  void run_round(MPI_Comm fresh);

  std::optional<AlltoallCall> long_lived_request_;
  long long calls_ = 0;
  std::uint64_t rounds_ = 0;
};

namespace {

constexpr int kTurns = 24;
constexpr int kHierarchicalCallsATurn = 5;
constexpr int kBlockingAlltoallsATurn = 3;
// Open MPI by itself loses up to 256 bytes with each persistent request, which must not hide our leaks.
constexpr int kRoundsARequest = 13;

int value_of(std::uint64_t seed, int rank) { return static_cast<int>(pair_seed(seed, rank, 0) % 100'000); }

void run_hierarchical_collectives(MPI_Comm comm, std::uint64_t seed) {
  const int ranks = size_of(comm);
  const int own = value_of(seed, rank_in(comm));
  std::vector<int> expected(ranks);
  std::vector<int> displacements(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    expected[rank] = value_of(seed, rank);
    displacements[rank] = ranks - 1 - rank;
  }

  std::vector<int> gathered(ranks, -1);
  MPI_Allgather(&own, 1, MPI_INT, gathered.data(), 1, MPI_INT, comm);
  ASSERT_EQ(gathered, expected);
  const std::vector<int> ones(ranks, 1);
  MPI_Allgatherv(&own, 1, MPI_INT, gathered.data(), ones.data(), displacements.data(), MPI_INT, comm);
  ASSERT_TRUE(std::equal(gathered.rbegin(), gathered.rend(), expected.begin()));
  int sum = 0;
  MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm);
  ASSERT_EQ(sum, std::accumulate(expected.begin(), expected.end(), 0));
  const int root = static_cast<int>(mix(seed) % ranks);
  int broadcast = own;
  MPI_Bcast(&broadcast, 1, MPI_INT, root, comm);
  ASSERT_EQ(broadcast, expected[root]);
  ASSERT_EQ(MPI_Barrier(comm), MPI_SUCCESS);
}

// Open MPI 5.0 by itself loses the derived types of an Ialltoallw, so it is given none to lose.
bool leaks_types([[maybe_unused]] Form form) {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5
  const char* policy = std::getenv("CARPOOL_POLICY");
  return form == Form::nonblocking && (policy == nullptr || std::string_view(policy) != "always");
#else
  return false;
#endif
}

// Most blocks are tiny, so that a million calls take seconds. The rest reach every protocol.
AlltoallSpec random_alltoall(MPI_Comm comm, MPI_Datatype strided, std::uint64_t seed, Form form) {
  const std::uint64_t draw = mix(seed);
  const std::size_t units = draw % 512 == 0 ? 9000 : 1 + (draw >> 9U) % (draw % 16 == 0 ? 64 : 6);
  const auto spread = static_cast<Spread>((draw >> 20U) % 3);
  // By themselves, Open MPI 4.1 hangs after an Ialltoallv in place in which one rank has nothing, and
  // MPICH 4.0 fails an Ialltoallw in place.
  const bool typed = (draw >> 36U) % 8 == 0 && !leaks_types(form);
  const bool in_place =
      (draw >> 24U) % 4 == 0 && (form == Form::blocking || (spread == Spread::equal && !typed));
  MPI_Datatype send_type = (draw >> 28U) % 4 == 0 ? strided : MPI_INT;
  MPI_Datatype receive_type = (draw >> 32U) % 4 == 0 ? strided : MPI_INT;
  AlltoallSpec spec{{spread, units, seed, in_place}, 2 * sizeof(int), send_type, receive_type, comm};
  spec.typed = typed;
  spec.form = form;
  return spec;
}

}  // namespace

// Without a hook, persistent calls are the MPI's alone, and those of MPICH 4.0 fail by themselves.
RandomWorkload::RandomWorkload() {
  if (!has_progress_hook()) return;
  long_lived_request_.emplace(AlltoallSpec{.sizes = {Spread::equal, 24}, .form = Form::persistent});
  // AlltoallCall keeps the argument arrays of the last 400 calls of each form. Fill that up for the rarest
  // form.
  for (std::uint64_t seed = 0; seed < 200; ++seed)
    random_alltoall(MPI_COMM_WORLD, MPI_INT, seed, Form::persistent).run_on_any_path();
}

void RandomWorkload::run_until(long long calls) {
  for (; calls_ < calls; ++rounds_) {
    MPI_Comm fresh = MPI_COMM_NULL;
    if (rounds_ % 2 == 0) {
      MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
    } else {
      MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(), &fresh);
    }
    run_round(fresh);
    MPI_Comm_free(&fresh);
  }
}

void RandomWorkload::run_round(MPI_Comm fresh) {
  const Type strided(MPI_Type_vector, 2, 1, 2 + static_cast<int>(rounds_ % 3), MPI_INT);
  const auto next = [&](MPI_Comm comm, Form form) {
    return random_alltoall(comm, strided.get(), calls_++, form);
  };
  std::optional<AlltoallCall> new_request;
  if (long_lived_request_ && rounds_ % kRoundsARequest == 0)
    new_request.emplace(random_alltoall(fresh, strided.get(), rounds_, Form::persistent));
  std::optional<AlltoallCall>& persistent = new_request ? new_request : long_lived_request_;

  for (int turn = 0; turn < kTurns; ++turn) {
    MPI_Comm comm = turn % 2 == 0 ? fresh : MPI_COMM_WORLD;
    for (int call = 0; call < kBlockingAlltoallsATurn; ++call) next(comm, Form::blocking).run_on_any_path();
    if (persistent) {
      persistent->refill();
      MPI_Start(&persistent->request);
      ++calls_;
    }
    AlltoallCall pending(next(comm, Form::nonblocking));
    run_hierarchical_collectives(comm, calls_);
    calls_ += kHierarchicalCallsATurn;
    pending.wait_and_check();
    if (persistent) persistent->wait_and_check();
  }
}

namespace {

constexpr int kIntervals = 7;

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
constexpr std::size_t kHeapAllowance = 2 * kMiB;  // In some runs MPICH 4.0 by itself gains a byte a call.
#else
constexpr std::size_t kHeapAllowance = 128 * kKiB;  // A seventh of a byte for each call of a million.
#endif

long long soak_calls() {
  const char* calls = std::getenv("SOAK_CALLS");
  return calls == nullptr ? 0 : std::stoll(calls);
}

long long allowance(const std::string& resource) {
  const long long heap = kHeapAllowance * std::max(1LL, soak_calls() / 1'000'000);
  if (resource == "heap") return heap;
  if (resource == "resident") return heap + kMiB;
  return resource == "arena" ? kMiB : 0;
}

// A memory pool, such as UCX's, grows whenever the ranks drift further apart than ever before. A leak grows
// in every interval. So memory is judged by the median interval.
long long growth(const std::string& resource, const std::vector<ResourceUsage>& readings) {
  const long long whole = readings.back().at(resource) - readings.front().at(resource);
  if (allowance(resource) == 0 && resource != "mappings") return whole;
  std::vector<long long> steps;
  for (std::size_t index = 1; index < readings.size(); ++index)
    steps.push_back(readings[index].at(resource) - readings[index - 1].at(resource));
  std::sort(steps.begin(), steps.end());
  return std::min<long long>(whole, steps[steps.size() / 2] * std::ssize(steps));
}

std::set<std::string> those_that_grew(const std::vector<ResourceUsage>& readings) {
  std::set<std::string> names;
  for (const auto& resource : readings.front()) {
    if (growth(resource.first, readings) > allowance(resource.first)) names.insert(resource.first);
  }
  return names;
}

std::string changes(const ResourceUsage& before, const ResourceUsage& after) {
  std::string text;
  for (const auto& [name, value] : after)
    text += formatted("{} {}{:+}; ", name, before.at(name), value - before.at(name));
  return text;
}

// The first reading grows the MPI's own tables.
ResourceUsage settled_usage() {
  read_usage();
  return read_usage();
}

// The first interval is left out, as a warm-up.
std::vector<ResourceUsage> soak(long long calls, const auto& after_each_interval) {
  RandomWorkload workload;
  std::vector<ResourceUsage> readings;
  for (int interval = 1; interval <= kIntervals + 1; ++interval) {
    workload.run_until(calls * interval / (kIntervals + 1));
    after_each_interval();
    readings.push_back(settled_usage());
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

TEST(RandomWorkload, IsRight) { RandomWorkload().run_until(1); }

TEST(Soak, NothingGrows) {
  ASSERT_GT(soak_calls(), 0);
  const std::vector<ResourceUsage> readings = soak(soak_calls(), [] {});
  std::cout << formatted("rank {}: {}\n", rank_in(), changes(readings.front(), readings.back()))
            << std::flush;
  EXPECT_GT(readings.back().at("arena"), 0);
  EXPECT_EQ(those_that_grew(readings), std::set<std::string>{});
}

TEST(ResourceUsage, ShowsASteadyLeakInASoak) {
  std::vector<Bytes> leaked;
  const std::vector<ResourceUsage> readings = soak(4000, [&] { leaked.emplace_back(kHeapAllowance / 4); });
  EXPECT_TRUE(those_that_grew(readings).contains("heap"));
}

TEST(ResourceUsage, ShowsPlantedLeaks) {
  const ResourceUsage before = settled_usage();
  leak_handles();
  ASSERT_GE(open("/dev/null", O_RDONLY), 0);
  std::thread(pause).detach();
  ASSERT_NE(mmap(nullptr, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
  const Bytes kept = payload(0, 0, 0, 4 * kMiB);
  // Each live communicator holds a region, and a large block takes scratch space.
  for (std::uint64_t leak = 0; leak < 40; ++leak) {
    MPI_Comm comm = dup_of_world();
    AlltoallSpec{{Spread::equal, 60'000, leak}, 1, MPI_BYTE, MPI_BYTE, comm}.run();
  }

  std::set<std::string> all;
  for (const auto& resource : before) all.insert(resource.first);
  EXPECT_EQ(those_that_grew({before, read_usage()}), all);
}

}  // namespace carpool::testing
