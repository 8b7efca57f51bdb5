/* Times MPI's cheapest calls, and then the same on the MPI library's own functions, in turns. It prints the
   nanoseconds that a call takes, and those that whatever is preloaded adds to it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/baseline.h"

enum { kRepeats = 41, kRounds = 20000 };

typedef struct {
  __typeof__(MPI_Irecv)* irecv;
  __typeof__(MPI_Isend)* isend;
  __typeof__(MPI_Waitall)* waitall;
  __typeof__(MPI_Iprobe)* iprobe;
  __typeof__(MPI_Allreduce)* allreduce;
} Calls;

typedef int (*Round)(const Calls*);

static int messages(const Calls* mpi) {
  double out = 0;
  double in = 0;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  mpi->irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[0]);
  mpi->isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &requests[1]);
  mpi->waitall(2, requests, statuses);
  return 3;
}

static int poll(const Calls* mpi) {
  int found = 0;
  mpi->iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  return 1;
}

static int reduction(const Calls* mpi) {
  double value = 0;
  mpi->allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return 1;
}

/* So deep that the profiler walks as many frames as it ever does. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) double nanoseconds_a_call(Round round, const Calls* mpi, int depth) {
  if (depth > 0) {
    const volatile double result = nanoseconds_a_call(round, mpi, depth - 1);
    return result;
  }
  int calls = 0;
  const double start = MPI_Wtime();
  for (int index = 0; index < kRounds; ++index) calls += round(mpi);
  return (MPI_Wtime() - start) * 1e9 / calls;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double* values) {
  qsort(values, kRepeats, sizeof *values, by_value);
  return values[kRepeats / 2];
}

static Calls baseline_calls(void) {
  Calls calls;
  *(void**)&calls.irecv = function_of_the_mpi("PMPI_Irecv");
  *(void**)&calls.isend = function_of_the_mpi("PMPI_Isend");
  *(void**)&calls.waitall = function_of_the_mpi("PMPI_Waitall");
  *(void**)&calls.iprobe = function_of_the_mpi("PMPI_Iprobe");
  *(void**)&calls.allreduce = function_of_the_mpi("PMPI_Allreduce");
  return calls;
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const Calls preloaded = {MPI_Irecv, MPI_Isend, MPI_Waitall, MPI_Iprobe, MPI_Allreduce};
  const Calls own = baseline_calls();
  const Round rounds[] = {messages, poll, reduction};
  const char* names[] = {"Irecv, Isend and Waitall", "Iprobe", "Allreduce"};
  for (int kind = 0; kind < 3; ++kind) {
    double plain[kRepeats];
    double added[kRepeats];
    for (int iteration = 0; iteration < kRepeats; ++iteration) {
      plain[iteration] = nanoseconds_a_call(rounds[kind], &own, 8);
      added[iteration] = nanoseconds_a_call(rounds[kind], &preloaded, 8) - plain[iteration];
    }
    if (rank == 0) printf("%s: %.1f %.1f\n", names[kind], median(plain), median(added));
  }
  MPI_Finalize();
  return 0;
}
