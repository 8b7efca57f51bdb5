/* Exchanges until the file DIRECTORY/stop exists, and checks the results. Once it is under way, each rank
 * writes its process id and its count of accelerated calls to DIRECTORY/RANK. Usage: steady DIRECTORY INTS
 * [KILLED_RANK]. That rank is then killed inside an exchange. */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int rank;
static int ranks;
static int ints;
static int* sent;
static int* received;

static void exchange(void) { MPI_Alltoall(sent, ints, MPI_INT, received, ints, MPI_INT, MPI_COMM_WORLD); }

static void checked_exchange(int salt) {
  for (int index = 0; index < ints * ranks; ++index) sent[index] = (index * ranks + rank) ^ salt;
  exchange();
  for (int index = 0; index < ints * ranks; ++index) {
    if ((received[index] ^ salt) != (rank * ints + index % ints) * ranks + index / ints)
      MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static void report(void) {
  int (*count)(const char*, long long*) = NULL;
  *(void**)&count = dlsym(RTLD_DEFAULT, "MPIX_Carpool_count");
  long long accelerated = 0;
  if (count) count("accelerated", &accelerated);
  char name[16];
  snprintf(name, sizeof name, "%d", rank);
  FILE* file = fopen(name, "w");
  fprintf(file, "%d %lld\n", getpid(), accelerated);
  fclose(file);
}

static void be_killed_soon(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec soon = {.it_value = {.tv_nsec = 20000000}};
  timer_t timer = NULL;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &soon, NULL);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc < 3 || chdir(argv[1]) != 0) MPI_Abort(MPI_COMM_WORLD, 2);
  ints = (int)strtol(argv[2], NULL, 10);
  sent = malloc(sizeof(int) * ints * ranks);
  received = malloc(sizeof(int) * ints * ranks);
  int salt = getpid(); /* So that another job's bytes would be wrong ones. */
  MPI_Bcast(&salt, 1, MPI_INT, 0, MPI_COMM_WORLD);
  checked_exchange(salt);
  report();
  MPI_Barrier(MPI_COMM_WORLD);

  if (argc > 3) {
    if (rank == strtol(argv[3], NULL, 10)) be_killed_soon();
    for (;;) exchange();
  }
  for (int stops = 0; !stops; MPI_Bcast(&stops, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
    stops = access("stop", F_OK) == 0;
    checked_exchange(++salt);
  }
  MPI_Finalize();
  return 0;
}
