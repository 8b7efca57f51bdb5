/* Rank 1 is late, in a library that it loads after MPI_Init. With -DLIBRARY, this is that library. */
#ifdef LIBRARY

static void innermost(void) {
  for (volatile long step = 0; step < 20000000; ++step) {
  }
}

void work_of_library(void) { innermost(); }

#else

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  void (*work)(void) = NULL;
  *(void**)&work = dlsym(dlopen(argv[1], RTLD_NOW), "work_of_library");
  for (int step = 0; step < 60; ++step) {
    if (rank == 1) work();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  puts(gnu_get_libc_version());
  return MPI_Finalize();
}

#endif
