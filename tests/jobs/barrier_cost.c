/* The least that a collective can cost on shared cores: processes that do nothing but wait until all have
 * come. Prints the seconds of a round. Usage: barrier_cost PROCESSES yield|sleep */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kRounds = 20000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long processes = strtol(argv[1], NULL, 10);
  const int sleeps = strcmp(argv[2], "sleep") == 0;
  struct {
    atomic_long arrivals;
    pthread_barrier_t barrier;
  }* shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&shared->barrier, &attributes, (unsigned)processes);
  const double start = now();
  for (long process = 0; process < processes; ++process) {
    if (fork() != 0) continue;
    for (long round = 1; round <= kRounds; ++round) {
      ++shared->arrivals;
      if (sleeps) pthread_barrier_wait(&shared->barrier);
      while (shared->arrivals < round * processes) sched_yield();
    }
    return 0;
  }
  while (wait(NULL) > 0) continue;
  printf("%g\n", (now() - start) / kRounds);
  return 0;
}
