/* Prints which optional functions its MPI has, by weak symbols as mpi4py asks, and by name. */
#include <dlfcn.h>
#include <stdio.h>

#define FUNCTIONS(X) \
  X(MPI_Barrier)     \
  X(MPI_Send_c)      \
  X(PMPI_Alltoall_c) \
  X(MPI_Session_init) X(MPI_Bcast_init) X(MPIX_Bcast_init) X(MPI_Request_get_status_all) X(MPI_Get_version)

#define DECLARE(name) __attribute__((weak)) int name(void);
FUNCTIONS(DECLARE)

int MPI_Init(int* argc, char*** argv);
int MPI_Finalize(void);

static void show_weak_symbols(void) {
#define SHOW(name) printf("%s %d\n", #name, (name) != NULL);
  FUNCTIONS(SHOW)
}

__attribute__((constructor)) static void ask_early(void) { show_weak_symbols(); }

int main(void) {
#ifdef WITH_MPI
  MPI_Init(NULL, NULL);
#define FIND(name) printf("%s by name %d\n", #name, dlsym(RTLD_DEFAULT, #name) != NULL);
  FUNCTIONS(FIND)
  MPI_Finalize();
#endif
  show_weak_symbols();
  return 0;
}
