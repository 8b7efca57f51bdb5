/* A stencil code with nothing wrong in it, which exchanges faces with its two neighbours. What can be wrong
   is the transport: run it on one host with "--mca btl self,tcp", and without. */
#include <mpi.h>
#include <stdlib.h>

#include "busy.h"

enum { kSteps = 100, kFaces = 12, kFaceBytes = 2048 };

static void exchange_faces(char* faces, int left, int right) {
  for (int face = 0; face < kFaces; ++face) {
    MPI_Sendrecv(faces, kFaceBytes, MPI_BYTE, right, 0, faces + kFaceBytes, kFaceBytes, MPI_BYTE, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void relax(void) { WORK_FOR(0.0002); }

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  char* faces = calloc(2, kFaceBytes);
  for (int step = 0; step < kSteps; ++step) {
    for (int sweep = 0; sweep < 25; ++sweep) {
      exchange_faces(faces, (rank + ranks - 1) % ranks, (rank + 1) % ranks);
      relax();
    }
    double residual = 0;
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  free(faces);
  MPI_Finalize();
  return 0;
}
