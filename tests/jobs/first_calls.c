/* Times an exchange from a job's first call: first_calls alltoallv|alltoall|ialltoall BYTES. Rank 0 prints
 * the seconds of the first 30 calls, and the mean of the calls in the job's second second. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostRanks = 256, kLargestBlock = 1024, kFirstCalls = 30, kCallsInABatch = 10 };

static const char* operation;
static int counts[kMostRanks];
static int places[kMostRanks];

static void exchange(int calls) {
  static char sent[kMostRanks * kLargestBlock];
  static char received[kMostRanks * kLargestBlock];
  for (int call = 0; call < calls; ++call) {
    if (strcmp(operation, "alltoallv") == 0) {
      MPI_Alltoallv(sent, counts, places, MPI_BYTE, received, counts, places, MPI_BYTE, MPI_COMM_WORLD);
    } else if (strcmp(operation, "alltoall") == 0) {
      MPI_Alltoall(sent, counts[0], MPI_BYTE, received, counts[0], MPI_BYTE, MPI_COMM_WORLD);
    } else {
/* A program that has such calls is set up in MPI_Init, which would hide that cost from the others. */
#ifdef NONBLOCKING
      MPI_Request request;
      MPI_Ialltoall(sent, counts[0], MPI_BYTE, received, counts[0], MPI_BYTE, MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
    }
  }
}

static double mean_until(double end) {
  double seconds = 0;
  int calls = 0;
  for (int goes_on = 1; goes_on; calls += kCallsInABatch) {
    const double start = MPI_Wtime();
    exchange(kCallsInABatch);
    seconds += MPI_Wtime() - start;
    goes_on = MPI_Wtime() < end;
    MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  return seconds / calls;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int bytes = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
  if (bytes < 1 || bytes > kLargestBlock || ranks > kMostRanks) MPI_Abort(MPI_COMM_WORLD, 2);
  operation = argv[1];
  for (int peer = 0; peer < ranks; ++peer) {
    counts[peer] = bytes;
    places[peer] = peer * bytes;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  exchange(kFirstCalls);
  const double first = MPI_Wtime() - start;
  mean_until(start + 1);
  const double later = mean_until(start + 2);
  if (rank == 0) printf("%g %g\n", first, later);
  MPI_Finalize();
  return 0;
}
