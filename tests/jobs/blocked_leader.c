/* Rank 0 starts an Ialltoall, and then blocks in a call that runs no progress hook until the last rank has
 * its data. The argument names that call: window, port or file. With ONLY_INTERCOMM the program can make no
 * other such call than MPI_Intercomm_create. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int rank, last;

#ifdef ONLY_INTERCOMM
static void prepare(char way) { (void)way; }
static void finish(char way) { (void)way; }
static void meet(char way) {
  MPI_Comm link = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, last - rank, way, &link);
}
#else
static int cell;
static char port[MPI_MAX_PORT_NAME];
static MPI_Win window;
static MPI_File file;

static MPI_Group group_of(int member) {
  MPI_Group all;
  MPI_Group one;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Group_incl(all, 1, &member, &one);
  return one;
}

static void meet(char way) {
  MPI_Comm link = MPI_COMM_NULL;
  if (way == 'w' && rank == 0) {
    MPI_Win_post(group_of(last), 0, window);
    MPI_Win_wait(window);
  } else if (way == 'w') {
    MPI_Win_start(group_of(0), 0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
  } else if (way == 'p') {
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    MPI_Comm_disconnect(&link);
  } else if (rank == 0) {
    for (MPI_Offset size = 0; size == 0; usleep(1000)) MPI_File_get_size(file, &size);
  } else {
    MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  }
}

static void prepare(char way) {
  if (way == 'w') MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (way == 'p' && rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  if (way == 'f') MPI_File_open(MPI_COMM_WORLD, "flag", mode, MPI_INFO_NULL, &file);
}

static void finish(char way) {
  if (way == 'w') MPI_Win_free(&window);
  if (way == 'f') MPI_File_close(&file);
}
#endif

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &last);
  --last;
  const char way = argv[1][0];
  prepare(way);

  int sent[8];
  int received[8];
  for (int peer = 0; peer <= last; ++peer) sent[peer] = 100 * rank + peer;
  for (int call = 0; call < 10; ++call) MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
  received[0] = -1;
  if (rank != 0) usleep(200000);
  MPI_Request request;
  MPI_Ialltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD, &request);
  if (rank == 0) meet(way);
  MPI_Wait(&request,
           MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it knows no Ialltoall */
  if (rank == last) meet(way);
  printf("rank %d got %d\n", rank, received[0]);
  finish(way);
  return MPI_Finalize();
}
