// Collectives on GPU memory, through the driver that GPU_DRIVER names. Transfers are counted if that is the
// stand-in driver.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <numeric>

#include "bench/cuda_memory.h"
#include "common/units.h"
#include "support/alltoall_call.h"

namespace carpool::testing {

using namespace bench;
namespace {

// Null on a real GPU.
template <typename Function>
Function* driver_function(const char* name) {
  return CudaMemory::library().if_there(name);
}

class Transfers {
 public:
  void expect_at_most(long most) const { EXPECT_LE(now() - start_, most); }
  void expect(long count) const { EXPECT_EQ(now() - start_, count_ != nullptr ? count : 0); }

 private:
  long now() const { return count_ != nullptr ? count_() : 0; }

  long (*count_)() = driver_function<long()>("stand_in_transfers");
  long start_ = now();
};

// Ints, in some kind of memory or in the program's own.
class Ints {
 public:
  Ints(const std::vector<int>& values, std::optional<CudaMemory::Kind> kind) : own_(values) {
    if (!kind) return;
    memory_.emplace(bytes() + 1, *kind);
    CudaMemory::copy(data(), values.data(), bytes());
  }

  void* data() { return memory_ ? static_cast<void*>(memory_->data()) : own_.data(); }
  const std::vector<int>& values() {
    if (memory_) CudaMemory::copy(own_.data(), data(), bytes());
    return own_;
  }

 private:
  std::size_t bytes() const { return own_.size() * sizeof(int); }

  std::vector<int> own_;
  std::optional<CudaMemory> memory_;
};

// An Alltoallv of ints, whose gaps must stay as they are.
struct GpuAlltoall {
  MPI_Comm comm;
  std::function<int(int from, int to)> count;
  std::function<int(int peer)> gap = [](int) { return 0; };
  std::optional<CudaMemory::Kind> kind = CudaMemory::device;
  Form form = Form::blocking;
  bool in_place = false;
  bool is_open_to_the_mpi = false;

  struct Side {
    std::vector<int> counts;
    std::vector<int> displacements;
    std::vector<int> values;
  };

  Side side(bool is_sent) const {
    Side side;
    const int rank = rank_in(comm);
    for (int peer = 0; peer < size_of(comm); ++peer) {
      const auto [from, to] = is_sent ? std::pair(rank, peer) : std::pair(peer, rank);
      side.values.resize(side.values.size() + gap(peer), -1);
      side.counts.push_back(count(from, to));
      side.displacements.push_back(static_cast<int>(side.values.size()));
      for (int index = 0; index < side.counts.back(); ++index)
        side.values.push_back((index * 64 + from) * 64 + to);
    }
    return side;
  }

  void run(const std::function<void(const Transfers&)>& check) const {
    const Side out = side(true);
    const Side in = side(false);
    Ints sent(out.values, kind);
    Ints received(in_place ? out.values : std::vector(in.values.size(), -1), kind);
    if (auto* open = driver_function<void(void*)>("stand_in_open_to_host");
        open != nullptr && is_open_to_the_mpi) {
      open(sent.data());
      open(received.data());
    }
    const Counter accelerated("accelerated");
    const Transfers transfers;
    const auto call = [&](auto function, auto... rest) {
      function(in_place ? MPI_IN_PLACE : sent.data(), out.counts.data(), out.displacements.data(), MPI_INT,
               received.data(), in.counts.data(), in.displacements.data(), MPI_INT, comm, rest...);
    };
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == Form::blocking) call(MPI_Alltoallv);
    if (form == Form::nonblocking) call(MPI_Ialltoallv, &request);
    if (form == Form::persistent) call(MPI_Alltoallv_init, MPI_INFO_NULL, &request);
    if (form == Form::persistent) MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it may be null
    if (form == Form::persistent) MPI_Request_free(&request);
    check(transfers);
    EXPECT_EQ(accelerated.gain(), 1);
    EXPECT_TRUE(received.values() == in.values);
  }

  void run(long expected) const {
    run([expected](const Transfers& transfers) { transfers.expect(expected); });
  }
};

auto each(int ints) {
  return [ints](int /*from*/, int /*to*/) { return ints; };
}

}  // namespace

class Gpu : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { CudaMemory::start(rank_in(), std::getenv("GPU_DRIVER")); }

  // This communicator is set up after the driver has been loaded.
  Gpu() { MPI_Comm_dup(MPI_COMM_WORLD, &comm); }
  ~Gpu() override { MPI_Comm_free(&comm); }

  MPI_Comm comm = MPI_COMM_NULL;
};

TEST_F(Gpu, OneTransferEachWayWhateverThePeers) {
  for (const int ints : {1, 100, 1024, 8000}) {
    GpuAlltoall{comm, each(ints)}.run(2);
    GpuAlltoall{.comm = comm, .count = each(ints), .in_place = true}.run(2);
    GpuAlltoall{comm, each(ints), [](int) { return 3; }}.run(2);
  }
  GpuAlltoall{comm, [](int from, int to) { return from == to ? 1 : (from * 7 + to * 3) % 5 * 200; }}.run(2);
}

TEST_F(Gpu, ScatteredBlocksTakeOneBatchEachWay) {
  const bool has_batches = driver_function<void()>("cuMemcpyBatchAsync_v2") != nullptr;
  const long most = has_batches ? 2 : 2 * size_of();
  for (const bool in_place : {false, true}) {
    GpuAlltoall{.comm = comm,
                .count = [](int from, int to) { return (from + to) % 4 * 50 + 1; },
                .gap = [](int peer) { return peer * peer % 7 + 1; },
                .in_place = in_place}
        .run([most](const Transfers& transfers) { transfers.expect_at_most(most); });
  }
}

TEST_F(Gpu, RanksMayEachUseAnotherKindOfMemory) {
  const std::array<std::optional<CudaMemory::Kind>, 4> kinds{CudaMemory::device, CudaMemory::managed,
                                                             CudaMemory::pinned, std::nullopt};
  for (std::size_t turn = 0; turn < kinds.size(); ++turn) {
    const std::size_t own = (rank_in() + turn) % kinds.size();
    GpuAlltoall{.comm = comm, .count = each(300), .kind = kinds.at(own)}.run(own < 2 ? 2 : 0);
  }
}

TEST_F(Gpu, CallsThatDoNotBlockAreServedToo) {
  if (!has_progress_hook()) GTEST_SKIP();
  for (const Form form : {Form::nonblocking, Form::persistent})
    GpuAlltoall{.comm = comm, .count = each(64), .form = form}.run(2);
}

TEST_F(Gpu, TypesWithGapsLeaveThemAlone) {
  constexpr int kInts = 50;
  const Type spaced(MPI_Type_vector, kInts, 1, 2, MPI_INT);
  const Type block(MPI_Type_create_resized, spaced.get(), 0, 2 * kInts * sizeof(int));
  std::vector<int> expected(2UL * kInts * size_of(), -1);
  for (std::size_t index = 0; index < expected.size(); index += 2)
    expected[index] = static_cast<int>(index) / (2 * kInts);
  Ints sent(std::vector(expected.size() / 2, rank_in()), CudaMemory::device);
  Ints received(std::vector(expected.size(), -1), CudaMemory::device);
  const Transfers transfers;
  MPI_Alltoall(sent.data(), kInts, MPI_INT, received.data(), 1, block.get(), comm);
  transfers.expect(2);
  EXPECT_EQ(received.values(), expected);
}

TEST_F(Gpu, EachBlockMayBeAnAllocationOfItsOwn) {
  std::deque<Ints> blocks;
  std::vector<Type> placed;
  std::vector<MPI_Datatype> types;
  for (int peer = 0; peer < size_of(); ++peer)
    blocks.emplace_front(std::vector(25, rank_in()), CudaMemory::device);
  placed.reserve(blocks.size());
  for (Ints& block : blocks) {
    const auto address = reinterpret_cast<MPI_Aint>(block.data());
    types.push_back(placed.emplace_back(MPI_Type_create_hindexed_block, 1, 25, &address, MPI_INT).get());
  }
  const std::vector counts(blocks.size(), 1);
  const std::vector displacements(blocks.size(), 0);
  MPI_Alltoallw(MPI_IN_PLACE, nullptr, nullptr, nullptr, MPI_BOTTOM, counts.data(), displacements.data(),
                types.data(), comm);
  for (int peer = 0; Ints & block : blocks) EXPECT_EQ(block.values(), std::vector(25, peer++));
}

TEST_F(Gpu, SmallCollectivesTakeOneTransferEachWay) {
  std::vector<int> ranks(size_of());
  std::iota(ranks.begin(), ranks.end(), 0);
  Ints own({rank_in()}, CudaMemory::device);
  Ints all(std::vector(ranks.size(), -1), CudaMemory::device);
  const Transfers transfers;
  MPI_Allgather(own.data(), 1, MPI_INT, all.data(), 1, MPI_INT, comm);
  MPI_Allreduce(MPI_IN_PLACE, own.data(), 1, MPI_INT, MPI_MAX, comm);
  MPI_Bcast(all.data(), size_of(), MPI_INT, 0, comm);
  transfers.expect(5);
  EXPECT_EQ(all.values(), ranks);
  EXPECT_EQ(own.values().front(), ranks.back());
}

TEST_F(Gpu, TheRestOfAShortBlockStaysAsItWas) {
  constexpr int kRoom = 6000;  // Over the bundle limit.
  for (const int count : {3, kRoom - 1}) {
    std::vector<int> counts(size_of(), count);
    counts[rank_in()] = kRoom;
    const std::vector<int> rooms(size_of(), kRoom);
    std::vector<int> displacements(size_of());
    std::exclusive_scan(rooms.begin(), rooms.end(), displacements.begin(), 0);
    Ints sent(std::vector(kRoom * rooms.size(), 1), CudaMemory::device);
    Ints received(std::vector(kRoom * rooms.size(), -1), CudaMemory::device);
    MPI_Alltoallv(sent.data(), counts.data(), displacements.data(), MPI_INT, received.data(), rooms.data(),
                  displacements.data(), MPI_INT, comm);
    EXPECT_EQ(std::ranges::count(received.values(), -1), (size_of() - 1) * (kRoom - count));
  }
}

// For the stand-in drivers of CUDA and HIP. Memory from a pool refuses CUDA's SYNC_MEMOPS attribute.
class BusyGpu : public Gpu {};

TEST_F(BusyGpu, AMemsetThatHasReturnedIsSeen) {
  const std::size_t bytes = sizeof(int) * size_of();
  void* pooled = nullptr;
  driver_function<int(void**, std::size_t)>("stand_in_allocate_from_pool")(&pooled, bytes);
  Ints plain(std::vector(size_of(), 0), CudaMemory::device);
  std::vector<int> received(size_of());
  for (int value = 0; void* buffer : {pooled, plain.data(), pooled, plain.data()}) {
    driver_function<void(void*, int, std::size_t)>("stand_in_memset")(buffer, ++value, bytes);
    MPI_Alltoall(buffer, 1, MPI_INT, received.data(), 1, MPI_INT, comm);
    EXPECT_EQ(received, std::vector(size_of(), value * 0x01010101));
  }
}

TEST_F(BusyGpu, TheProgramsLastErrorStays) {
  std::array<int, 64> numbers{};
  driver_function<void(int)>("stand_in_set_last_hip_error")(9);
  MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, numbers.data(), 1, MPI_INT, comm);
  EXPECT_EQ(driver_function<int()>("hipGetLastError")(), 9);
}

class GpuUnderAuto : public Gpu {};

TEST_F(GpuUnderAuto, OneRanksDeviceBufferSendsTheCallToTheMpi) {
  for (int call = 0; call < 9; ++call) MPI_Barrier(comm);
  for (const bool has_device : {true, false}) {
    Ints numbers(std::vector(size_of(), rank_in()),
                 has_device && rank_in() == 0 ? std::optional(CudaMemory::device) : std::nullopt);
    if (has_device && rank_in() == 0) driver_function<void(void*)>("stand_in_open_to_host")(numbers.data());
    const Transfers transfers;
    const Counter accelerated("accelerated");
    MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, numbers.data(), 1, MPI_INT, comm);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, numbers.data(), 1, MPI_INT, comm);
    MPI_Allreduce(MPI_IN_PLACE, numbers.data(), size_of(), MPI_INT, MPI_MAX, comm);
    MPI_Bcast(numbers.data(), size_of(), MPI_INT, 0, comm);
    EXPECT_EQ(accelerated.gain(), has_device ? 0 : 4);
    transfers.expect(0);
    EXPECT_EQ(numbers.values().back(), size_of() - 1);
  }
}

// These need the stand-in.
class StandInGpu : public Gpu {};

TEST_F(StandInGpu, LargeBlocksGoToTheMpiAsTheyAre) {
  constexpr int kLarge = 20'000;
  const Counter direct("direct");
  GpuAlltoall{.comm = comm, .count = each(kLarge), .is_open_to_the_mpi = true}.run(0);
  EXPECT_EQ(direct.gain(), 4LL * kLarge * size_of());
  GpuAlltoall{.comm = comm,
              .count = [](int from, int to) { return to == (from + 1) % size_of() ? kLarge : 10; },
              .is_open_to_the_mpi = true}
      .run([](const Transfers& transfers) { transfers.expect_at_most(4); });
  GpuAlltoall{.comm = comm, .count = each(kLarge), .in_place = true}.run([](const Transfers&) {});
}

TEST_F(StandInGpu, TheCallersContextIsKeptAndTheBuffersOwnIsUsed) {
  auto* const set_current = driver_function<int(void*)>("cuCtxSetCurrent");
  auto* const current = driver_function<void*()>("stand_in_current_context");
  void* own = current();
  void* pooled = nullptr;
  driver_function<int(void**, std::size_t)>("stand_in_allocate_from_pool")(&pooled, sizeof(int) * size_of());
  Ints received(std::vector(size_of(), -1), CudaMemory::device);
  void* other = nullptr;
  driver_function<int(void**, int)>("cuDevicePrimaryCtxRetain")(&other, 1 - rank_in() % 2);
  set_current(other);
  MPI_Alltoall(pooled, 1, MPI_INT, received.data(), 1, MPI_INT, comm);
  EXPECT_EQ(current(), other);
  set_current(own);
  EXPECT_EQ(received.values(), std::vector(size_of(), 0));

  driver_function<void()>("stand_in_reset_context")();
  CudaMemory::start(rank_in(), std::getenv("GPU_DRIVER"));
  GpuAlltoall{comm, each(8)}.run(2);
}

TEST_F(StandInGpu, TheBounceBufferIsPinned) {
  Ints numbers(std::vector(size_of(), 1), CudaMemory::device);
  auto* const unpinned = driver_function<long()>("stand_in_unpinned_transfers");
  const long before = unpinned();
  MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, numbers.data(), 1, MPI_INT, comm);
  EXPECT_EQ(unpinned(), before);
}

TEST_F(StandInGpu, TheProgramsOwnCopiesAreMadeToEndFirst) {
  Ints sent(std::vector(size_of(), 1), CudaMemory::device);
  Ints received(std::vector(size_of(), 1), CudaMemory::device);
  MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, comm);
  for (Ints* buffer : {&sent, &received})
    EXPECT_TRUE(driver_function<bool(void*)>("stand_in_syncs_memops")(buffer->data()));
}

TEST_F(StandInGpu, ADriverThatCannotLocateLeavesPendingCallsToTheMpi) {
  constexpr int kInvalidContext = 201;
  driver_function<void(int)>("stand_in_fail_to_locate")(rank_in() == 0 ? kInvalidContext : 0);
  MPI_Comm_free(&comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Barrier(comm);
  std::vector numbers(size_of(), 1);
  const Counter accelerated("accelerated");
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ialltoall(MPI_IN_PLACE, 1, MPI_INT, numbers.data(), 1, MPI_INT, comm, &request);
  MPI_Wait(&request,
           MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it knows no Ialltoall
  driver_function<void(int)>("stand_in_fail_to_locate")(0);
  EXPECT_EQ(accelerated.gain(), 0);
}

// With bounce buffers of 32 KiB.
class SmallStagingGpu : public Gpu {};

TEST_F(SmallStagingGpu, BlocksThatOutgrowTheBounceBufferGoAPageAtATime) {
  constexpr int kInts = 1000;
  const long pages = (size_of() + 1) / 2;
  ASSERT_GT(size_of() * kInts * sizeof(int), 32 * kKiB);
  for (const bool in_place : {false, true}) {
    GpuAlltoall{.comm = comm, .count = each(kInts), .in_place = in_place}.run(
        [=](const Transfers& transfers) { transfers.expect_at_most((in_place ? 4 : 2) * pages + 6); });
  }
}

}  // namespace carpool::testing
