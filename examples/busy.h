/* What the small example programs share. */
#pragma once

#include <string.h>
#include <time.h>

static inline double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Stands in for real work, by the CPU's clock so that it is the same on any machine. A macro, so that the
   time belongs to the function that uses it. */
#define WORK_FOR(seconds)                                                           \
  for (const double until = cpu_seconds() + (seconds); cpu_seconds() < until;)      \
    for (volatile int iteration = 0; iteration < 5000; iteration = iteration + 1) { \
    }

static inline int has_argument(int argc, char** argv, const char* word) {
  for (int index = 1; index < argc; ++index) {
    if (strcmp(argv[index], word) == 0) return 1;
  }
  return 0;
}
