#include <stdint.h>

int MPI_Init(const int* argc, const void* argv);
int MPI_Alltoall(const void* from, int sent, uint64_t sent_type, void* to, int room, uint64_t type,
                 uint64_t comm);

int main(void) {
  const uint64_t high = UINT64_C(1) << 40U;
  return MPI_Init(0, 0) + MPI_Alltoall(0, 1, high + 1, 0, 2, high + 2, high + 3) +
         MPI_Alltoall(0, 3, high, 0, 4, high, high);
}
