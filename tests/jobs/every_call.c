/* Makes calls of every shape that the profiler describes, on 4 ranks. Each function's size is its own, and
   the arguments that the standard ignores are rubbish. It prints a sum of all that it has received. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

#define RUBBISH_TYPE ((MPI_Datatype)(intptr_t)0x5a5a5a58)

static int rank;
static int out[4096];
static int in[4096];
static long sum;

static void note_received(void) {
  for (int index = 0; index < 4096; ++index) sum = (sum * 31 + in[index]) % 1000003;
}

static void short_message_from_anyone(void) {
  if (rank < 2) MPI_Send(out, 2, MPI_INT, rank + 2, 0, MPI_COMM_WORLD);
  if (rank >= 2) MPI_Recv(in, 4096, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void requests_in_reversed_ranks(void) {
  MPI_Comm reversed;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + 1) % 4, &reversed);
  const int neighbour = ((rank ^ 1) + 1) % 4;
  MPI_Recv_init(in, 64, MPI_INT, neighbour, 0, reversed, &requests[0]);
  MPI_Send_init(out, 64, MPI_INT, neighbour, 0, reversed, &requests[1]);
  for (int iteration = 0; iteration < 3; ++iteration) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it lacks Startall */
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  MPI_Comm_free(&reversed);
}

static void collectives_in_place(void) {
  const int counts[] = {16, 16, 48, 48};
  const int places[] = {0, 100, 200, 300};
  MPI_Allgather(MPI_IN_PLACE, 99, RUBBISH_TYPE, in, 4, MPI_INT, MPI_COMM_WORLD);
  MPI_Allgatherv(MPI_IN_PLACE, 99, RUBBISH_TYPE, in, counts, places, MPI_INT, MPI_COMM_WORLD);
  MPI_Alltoall(MPI_IN_PLACE, 99, RUBBISH_TYPE, in, 8, MPI_INT, MPI_COMM_WORLD);
  if (rank == 0) MPI_Gather(MPI_IN_PLACE, 99, RUBBISH_TYPE, in, 128, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank != 0) MPI_Gather(out, 128, MPI_INT, NULL, 99, RUBBISH_TYPE, 0, MPI_COMM_WORLD);
  MPI_Scatter(out, 256, rank == 0 ? MPI_INT : RUBBISH_TYPE, in, 256, MPI_INT, 0, MPI_COMM_WORLD);
}

static void on_a_ring_within_the_node(void) {
  MPI_Comm pair;
  MPI_Comm ring;
  MPI_Comm both;
  MPI_Request request;
  const int two = 2;
  const int counts[] = {512, 512};
  const int places[] = {0, 512};
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair);
  MPI_Cart_create(pair, 1, &two, &two, 0, &ring);
  MPI_Neighbor_alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, ring);
  MPI_Iallreduce(out, in, 1024, MPI_INT, MPI_SUM, pair, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Intercomm_create(pair, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &both);
  MPI_Sendrecv_replace(in, 1, MPI_INT, rank % 2, 0, rank % 2, 0, both, MPI_STATUS_IGNORE);
  MPI_Bcast(in, 1, MPI_INT, rank >= 2 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, both);
  MPI_Comm_free(&both);
  MPI_Comm_free(&ring);
  MPI_Comm_free(&pair);
}

static void one_sided(void) {
  MPI_Win window;
  int* memory = NULL;
  MPI_Win_allocate(sizeof in, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, 2048, MPI_INT, rank ^ 2, 0, 2048, MPI_INT, window);
  MPI_Win_fence(0, window);
  in[0] = memory[5];
  MPI_Win_free(&window);
}

static void file(void) {
  MPI_File handle;
  MPI_File_open(MPI_COMM_WORLD, "every_call.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &handle);
  MPI_File_write_at_all(handle, rank * (MPI_Offset)sizeof out, out, 4096, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&handle);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int index = 0; index < 4096; ++index) out[index] = in[index] = index * 4 + rank;
  void (*const parts[])(void) = {short_message_from_anyone,
                                 requests_in_reversed_ranks,
                                 collectives_in_place,
                                 on_a_ring_within_the_node,
                                 one_sided,
                                 file};
  for (size_t part = 0; part < sizeof parts / sizeof *parts; ++part) {
    parts[part]();
    note_received();
  }
  printf("rank %d has %ld\n", rank, sum);
  MPI_Finalize();
  return 0;
}
