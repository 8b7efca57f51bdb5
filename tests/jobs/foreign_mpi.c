/* The least that Carpool must see of an MPI whose ABI is not that of the mpi.h it was built with. */
#include <stdio.h>

#ifndef BUILT_FOR_OPEN_MPI
int ompi_mpi_comm_world;
#endif

int PMPI_Get_library_version(char* version, int* length) {
  *length = snprintf(version, 64, "Foreign MPI 9.9\nwith more lines");
  return 0;
}

int MPI_Init(const int* argc, const void* argv) { return argc == argv ? 0 : 1; }
