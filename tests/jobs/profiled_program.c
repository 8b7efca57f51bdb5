/* Does one awkward thing while it is being recorded. Usage: profiled_program MODE */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy.h"

int library_sum(int value);

static int rank;

static void take_steps(int steps) {
  for (int step = 0; step < steps; ++step) {
    WORK_FOR(0.004);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void fail_on_rank_1(void (*fail)(void)) {
  take_steps(20);
  if (rank == 1) fail();
  take_steps(1);
}

static void give_up(void) { MPI_Abort(MPI_COMM_WORLD, 7); }
/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
static void follow_null(void) { *(volatile int*)(size_t)(rank - 1) = 1; }
static void walk_out(void) { exit(5); }

static void aborts(void) { fail_on_rank_1(give_up); }
static void crashes(void) { fail_on_rank_1(follow_null); }
static void exits(void) { fail_on_rank_1(walk_out); }
static void endless(void) { take_steps(1000000); }

static void polls_in_vain(void) {
  take_steps(20);
  if (rank == 1) return;
  int value = 0;
  MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
  for (int iteration = 0, found = 0; requests[1] != MPI_REQUEST_NULL; iteration = 1 - iteration)
    MPI_Test(&requests[iteration], &found, MPI_STATUS_IGNORE);
  MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
}

static void polls_often(void) {
  int found = 0;
  for (int iteration = 0; iteration < 100000; ++iteration)
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
  WORK_FOR(0.3);
}

static volatile sig_atomic_t signals_seen;
static void count_signal(int signal) { signals_seen = signals_seen + (signal != 0); }

static void handles_signals(void) {
  raise(SIGTERM);
  raise(SIGTERM);
  raise(SIGURG);
  take_steps(20);
  printf("saw %d signals\n", (int)signals_seen);
}

static void leaves_on_sigterm(void) {
  signal(SIGTERM, exit); /* NOLINT(bugprone-signal-handler): as real programs do */
  take_steps(300);
  raise(SIGTERM);
}

static void forks(void) {
  take_steps(10);
  for (int iteration = 0; iteration < 2; ++iteration) {
    const pid_t child = fork();
    if (child == 0 && iteration == 0) raise(SIGTERM);
    if (child == 0) _exit(3);
    int status = 0;
    waitpid(child, &status, 0);
    printf("child: %d\n", WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status));
  }
  take_steps(10);
}

/* Each child takes the loader's lock, which it must not have inherited from the profiler's thread. */
static void forks_and_loads(void) {
  for (const double until = MPI_Wtime() + 2; MPI_Wtime() < until;) {
    dlclose(dlopen("libresolv.so.2", RTLD_NOW));
    const pid_t child = fork();
    if (child == 0) _exit(dlopen("libresolv.so.2", RTLD_NOW) == NULL);
    waitpid(child, NULL, 0);
  }
}

static void (*found_handler)(int);
static void clean_up_and_pass_on(int number) {
  signal(number, found_handler);
  if (found_handler == SIG_DFL) raise(number);
}

static void chains_handlers(void) {
  found_handler = signal(SIGTERM, clean_up_and_pass_on);
  raise(SIGTERM);
  puts("survived");
}

static void errs(void) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
#if defined(OPEN_MPI) || defined(MPI_ABI_VERSION)
  MPI_Datatype bad = MPI_DATATYPE_NULL;
#else
  MPI_Datatype bad = 12345;
#endif
  printf("refused: %d\n", MPI_Send(&rank, 1, bad, 0, 0, comm) != MPI_SUCCESS);
}

static void read_input_slowly(void) {
  if (usleep(20000) != 0) puts("a sleep was cut short");
}

/* The program's steps end at the marker, and have two barriers each. */
static void naps(void) {
  for (int step = 1; step <= 60; ++step) {
    for (int nap = 0; nap < 5 && rank == 1 && step >= 31 && step <= 40; ++nap) read_input_slowly();
    take_steps(2);
    MPI_Pcontrol(1);
  }
}

static int count_particles(void) { return library_sum(1) + 1; }
static int count_cells(void) { return library_sum(2) + 1; }

static void uses_library(void) {
  for (int iteration = 0; iteration < 30; ++iteration) {
    count_particles();
    if (iteration % 3 == 0) count_cells();
  }
}

static void* reduce_alone(void* comm) {
  for (int iteration = 0; iteration < 500; ++iteration) MPI_Barrier(*(MPI_Comm*)comm);
  return NULL;
}

static void uses_threads(void) {
  MPI_Comm comms[4];
  pthread_t threads[4];
  for (int index = 0; index < 4; ++index) MPI_Comm_dup(MPI_COMM_SELF, &comms[index]);
  for (int iteration = 0; iteration < 10; ++iteration) {
    for (int index = 0; index < 4; ++index)
      pthread_create(&threads[index], NULL, reduce_alone, &comms[index]);
    for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
  }
}

/* Each bit of `path` is one frame, so there are 65,536 stacks and 256 paths to each call. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void descend(unsigned path, int depth) {
  static char bytes[512];
  if (depth == 0) {
    MPI_Allreduce(MPI_IN_PLACE, bytes, 1 << path % 9, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
  } else if (path % 2 == 0) {
    descend(path / 2, depth - 1);
  } else {
    descend(path / 2 + 1, depth - 1);
  }
}

static void floods(void) {
  for (unsigned iteration = 0; iteration < 400000; ++iteration) {
    MPI_Comm comm = MPI_COMM_NULL;
    if (iteration % 20 == 0) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    descend(iteration * 2654435761U, 16);
    if (iteration % 20 == 0) MPI_Comm_free(&comm);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("peak KiB %ld\n", usage.ru_maxrss);
}

/* As if the disk had filled up in the middle of the run. */
static void loses_its_disk(void) {
  const struct rlimit tiny = {4096, 4096};
  take_steps(10);
  setrlimit(RLIMIT_FSIZE, &tiny);
  take_steps(10);
}

static void steady(void) { take_steps(20); }

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } modes[] = {{"aborts", aborts},
               {"crashes", crashes},
               {"exits", exits},
               {"endless", endless},
               {"polls", polls_in_vain},
               {"often", polls_often},
               {"loads", forks_and_loads},
               {"chains", chains_handlers},
               {"leaves", leaves_on_sigterm},
               {"errs", errs},
               {"signals", handles_signals},
               {"forks", forks},
               {"naps", naps},
               {"library", uses_library},
               {"threads", uses_threads},
               {"floods", floods},
               {"disk", loses_its_disk},
               {"steady", steady}};
  if (has_argument(argc, argv, "signals")) {
    signal(SIGTERM, count_signal);
    signal(SIGURG, count_signal);
  }
  int level = 0;
  MPI_Init_thread(&argc, &argv, has_argument(argc, argv, "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (size_t mode = 0; mode < sizeof modes / sizeof *modes; ++mode) {
    if (has_argument(argc, argv, modes[mode].name)) modes[mode].run();
  }
  MPI_Finalize();
  return 0;
}
