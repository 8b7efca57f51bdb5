/* Transforms a cube forwards and back with FFTW-MPI, whose transposes are all-to-all exchanges. */
#include <fftw3-mpi.h>
#include <stdio.h>

enum { kEdge = 64, kRoundTrips = 200 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  fftw_mpi_init();
  ptrdiff_t planes = 0;
  ptrdiff_t first_plane = 0;
  const ptrdiff_t room = fftw_mpi_local_size_3d(kEdge, kEdge, kEdge, MPI_COMM_WORLD, &planes, &first_plane);
  fftw_complex* field = fftw_alloc_complex(room);
  fftw_complex* spectrum = fftw_alloc_complex(room);
  /* FFTW times MPI_Alltoall against its own pairwise exchange, and plans with the faster. */
  const unsigned flags = FFTW_MEASURE | FFTW_DESTROY_INPUT;
  fftw_plan there =
      fftw_mpi_plan_dft_3d(kEdge, kEdge, kEdge, field, spectrum, MPI_COMM_WORLD, FFTW_FORWARD, flags);
  fftw_plan back =
      fftw_mpi_plan_dft_3d(kEdge, kEdge, kEdge, spectrum, field, MPI_COMM_WORLD, FFTW_BACKWARD, flags);

  const ptrdiff_t points = planes * kEdge * kEdge;
  for (ptrdiff_t point = 0; point < points; ++point) {
    field[point][0] = (double)((first_plane * kEdge * kEdge + point) % 251);
    field[point][1] = 0;
  }
  for (int trip = 0; trip < kRoundTrips; ++trip) {
    fftw_execute(there);
    fftw_execute(back);
    for (ptrdiff_t point = 0; point < points; ++point) {
      field[point][0] /= kEdge * kEdge * kEdge;
      field[point][1] /= kEdge * kEdge * kEdge;
    }
  }
  fftw_execute(there);

  double checksum = 0;
  for (ptrdiff_t point = 0; point < points; ++point)
    checksum += spectrum[point][0] * (double)(point % 7 + first_plane);
  MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (first_plane == 0 && planes > 0)
    printf("checksum %.10g\n", checksum); /* The last bits depend on the plan. */

  fftw_destroy_plan(there);
  fftw_destroy_plan(back);
  fftw_free(field);
  fftw_free(spectrum);
  MPI_Finalize();
  return 0;
}
