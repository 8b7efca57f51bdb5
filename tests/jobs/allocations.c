/* Counts how often Carpool calls malloc in the first small blocking calls, and then in many more. Rank
 * 0 prints both sums over all ranks. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostRanks = 8, kLongestBlock = 32 };

extern void* next_malloc(size_t bytes) __asm__("__libc_malloc");

static long allocations;
static _Thread_local int is_counting;

static int is_in_carpool(const void* address) {
  Dl_info object = {0};
  return dladdr(address, &object) && strstr(object.dli_fname, "/libcarpool");
}

/* The library has its own operator new, which calls this. */
void* malloc(size_t size) {
  if (is_counting && is_in_carpool(__builtin_return_address(0))) ++allocations;
  return next_malloc(size);
}

static void make_small_calls(MPI_Comm comm, int count) {
  static long sent[kMostRanks * kLongestBlock];
  static long received[kMostRanks * kLongestBlock];
  int counts[kMostRanks];
  int places[kMostRanks];
  int byte_places[kMostRanks];
  MPI_Datatype types[kMostRanks];
  for (int peer = 0; peer < kMostRanks; ++peer) {
    counts[peer] = count;
    places[peer] = peer * count;
    byte_places[peer] = peer * count * (int)sizeof(long);
    types[peer] = MPI_LONG;
  }
  MPI_Alltoall(sent, count, MPI_LONG, received, count, MPI_LONG, comm);
  MPI_Alltoallv(sent, counts, places, MPI_LONG, received, counts, places, MPI_LONG, comm);
  MPI_Alltoallw(sent, counts, byte_places, types, received, counts, byte_places, types, comm);
  MPI_Allgather(sent, count, MPI_LONG, received, count, MPI_LONG, comm);
  MPI_Allgatherv(sent, count, MPI_LONG, received, counts, places, MPI_LONG, comm);
  MPI_Allreduce(sent, received, count, MPI_LONG, MPI_SUM, comm);
  MPI_Bcast(sent, count, MPI_LONG, 0, comm);
  MPI_Barrier(comm);
  MPI_Allreduce(MPI_IN_PLACE, received, count, MPI_DOUBLE, MPI_MAX, comm);
  MPI_Gather(sent, count, MPI_LONG, received, count, MPI_LONG, 0, comm);
  MPI_Scatter(sent, count, MPI_LONG, received, count, MPI_LONG, 1, comm);
  MPI_Exscan(sent, received, count, MPI_LONG, MPI_SUM, comm);
}

static long allocations_in(MPI_Comm comm, int repeats) {
  const long before = allocations;
  is_counting = 1;
  for (int repeat = 0; repeat < repeats; ++repeat)
    make_small_calls(comm, repeat % 2 == 0 ? 1 : kLongestBlock);
  is_counting = 0;
  return allocations - before;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  long counted[2];
  counted[0] = allocations_in(MPI_COMM_WORLD, 20);
  counted[1] = allocations_in(MPI_COMM_WORLD, 100);
  long sums[2];
  int rank = 0;
  MPI_Allreduce(counted, sums, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) printf("%ld %ld\n", sums[0], sums[1]);
  MPI_Finalize();
  return 0;
}
