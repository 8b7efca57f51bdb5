// Each of these serves the call or hands it to the MPI, and gives the MPI error code.
#pragma once

#include "host_mpi/real_mpi.h"

namespace carpool {

int alltoall(const void* send, int send_count, MPI_Datatype send_type, void* receive, int receive_count,
             MPI_Datatype receive_type, MPI_Comm comm);

int alltoallv(const void* send, const int* send_counts, const int* send_places, MPI_Datatype send_type,
              void* receive, const int* receive_counts, const int* receive_places, MPI_Datatype receive_type,
              MPI_Comm comm);

#if MPI_VERSION >= 4
int alltoall_c(const void* send, MPI_Count send_count, MPI_Datatype send_type, void* receive,
               MPI_Count receive_count, MPI_Datatype receive_type, MPI_Comm comm);

int alltoallv_c(const void* send, const MPI_Count* send_counts, const MPI_Aint* send_places,
                MPI_Datatype send_type, void* receive, const MPI_Count* receive_counts,
                const MPI_Aint* receive_places, MPI_Datatype receive_type, MPI_Comm comm);
#endif

}  // namespace carpool
