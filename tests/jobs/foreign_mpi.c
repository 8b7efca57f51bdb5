/* The least that Carpool must see of an MPI whose ABI it does not know. */
#include <stdint.h>
#include <stdio.h>

#ifdef LIKE_OPEN_MPI
int ompi_mpi_comm_self;
#endif

#ifdef VERSION
int PMPI_Get_library_version(char* version, int* length) {
  *length = snprintf(version, 64, VERSION "\nover MPICH");
  return 0;
}
#endif

int MPI_Init(const int* argc, const void* argv) { return argc == argv ? 0 : 1; }

/* Its handles are wide, and the last of them is passed on the stack. */
int MPI_Alltoall(const void* from, int sent, uint64_t sent_type, void* to, int room, uint64_t type,
                 uint64_t comm) {
  printf("%d %d %d %jx %jx %jx\n", from == to, sent, room, sent_type, type, comm);
  return 0;
}
