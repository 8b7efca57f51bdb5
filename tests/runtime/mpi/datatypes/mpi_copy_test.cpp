// The rule: never dereference a device pointer, where Carpool has no driver for it. Here "device memory" is
// pages that fault on first touch, and the fault's stack shows whether the MPI made that touch.
#include <dlfcn.h>
#include <execinfo.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

volatile std::sig_atomic_t touches_by_mpi = 0;
volatile std::sig_atomic_t touches_by_others = 0;
const void* mpi_base = nullptr;

const void* object_of(const void* address) {
  Dl_info object{};
  dladdr(address, &object);
  return object.dli_fbase;
}

void on_touch(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  std::array<void*, 64> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  const bool in_mpi = std::any_of(frames.begin(), frames.begin() + depth,
                                  [](void* frame) { return object_of(frame) == mpi_base; });
  volatile std::sig_atomic_t& touches = in_mpi ? touches_by_mpi : touches_by_others;
  touches = touches + 1;
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  mprotect(reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(fault->si_addr) / page * page), page,
           PROT_READ | PROT_WRITE);
}

// Every `step`th int of a block is sent. Each block has pages of its own.
void alltoall_on_device(int ints, int step, bool in_place) {
  const int rank = rank_in();
  const int ranks = size_of();
  const int block = 16 * getpagesize() / static_cast<int>(sizeof(int));
  const std::size_t bytes = sizeof(int) * 2 * ranks * block;
  auto* send =
      static_cast<int*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  int* receive = in_place ? send : send + static_cast<std::ptrdiff_t>(ranks) * block;
  for (int index = 0; index < ranks * block; ++index) send[index] = index * ranks + rank;
  const Type spaced(MPI_Type_vector, ints, 1, step, MPI_INT);
  const Type type(MPI_Type_create_resized, spaced.get(), 0, block * sizeof(int));

  const Counter accelerated("accelerated");
  mprotect(send, bytes, PROT_NONE);
  MPI_Alltoall(in_place ? MPI_IN_PLACE : send, 1, type.get(), receive, 1, type.get(), MPI_COMM_WORLD);
  mprotect(send, bytes, PROT_READ | PROT_WRITE);
  ASSERT_EQ(accelerated.gain(), 1);
  for (int peer = 0; peer < ranks; ++peer) {
    for (int position = 0; position < ints * step; position += step) {
      ASSERT_EQ(receive[peer * block + position], (rank * block + position) * ranks + peer);
    }
  }
  munmap(send, bytes);
}

// Even ranks send from the heap to the device, and odd ones the other way.
void alltoall_between_heap_and_device() {
  const int rank = rank_in();
  const auto page = static_cast<std::size_t>(getpagesize());
  std::vector<int> heap(size_of());
  auto* device =
      static_cast<int*>(mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  int* send = rank % 2 == 0 ? heap.data() : device;
  int* receive = rank % 2 == 0 ? device : heap.data();
  std::fill_n(send, size_of(), rank);

  const Counter transfers("device_transfers");
  mprotect(device, page, PROT_NONE);
  MPI_Alltoall(send, 1, MPI_INT, receive, 1, MPI_INT, MPI_COMM_WORLD);
  mprotect(device, page, PROT_READ | PROT_WRITE);
  EXPECT_GT(transfers.gain(), 0);
  for (int peer = 0; peer < size_of(); ++peer) EXPECT_EQ(receive[peer], peer);
  munmap(device, page);
}

}  // namespace

TEST(DeviceMemory, IsCopiedByTheMpiOnceAGpuRuntimeArrives) {
  mpi_base = object_of(function_of_the_mpi("PMPI_Alltoall"));
  std::array<void*, 1> frame{};
  backtrace(frame.data(), 1);  // Loads the unwinder outside the handler.
  struct sigaction action {};
  struct sigaction previous {};
  action.sa_sigaction = on_touch;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &previous);

  alltoall_on_device(2, 1, false);
  ASSERT_GT(touches_by_others, 0) << "with no runtime, Carpool itself should copy";

  ASSERT_NE(dlopen(std::getenv("GPU_DRIVER"), RTLD_NOW | RTLD_LOCAL), nullptr);
  touches_by_others = 0;
  touches_by_mpi = 0;
  alltoall_between_heap_and_device();
  const Counter piped("piped");
  for (const int ints : {2, 100, 1500}) {
    alltoall_on_device(ints, 1, false);
    alltoall_on_device(ints, 3, false);
    alltoall_on_device(ints, 2, true);
  }
  const Counter transfers("device_transfers");
  alltoall_on_device(100, 3, false);
  EXPECT_EQ(transfers.gain(), 2);
  EXPECT_GT(touches_by_mpi, 0);
  EXPECT_EQ(touches_by_others, 0);
  EXPECT_TRUE(rank_in() > 1 || piped.gain() > 0) << "the first two ranks share a node";
  sigaction(SIGSEGV, &previous, nullptr);
}

}  // namespace carpool::testing
