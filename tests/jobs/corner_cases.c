/* Programs that work on some MPI by itself, each chosen by name. Every rank prints a digest of what it got.
 * None can reach a window, a file or dlopen, so nonblocking calls are served by default. */
#include <math.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif
#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
#define MPI_Alltoall_init MPIX_Alltoall_init
#endif

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no Ialltoall and no Start */

enum { kMostRanks = 8, kLong = 40000 };

static int rank, size;
static uint64_t digest;
static int sent[kMostRanks * kLong], received[kMostRanks * kLong];

static void note(const void* bytes, size_t count) {
  for (size_t index = 0; index < count; ++index)
    digest = (digest ^ ((const uint8_t*)bytes)[index]) * 1099511628211U + 1;
}

static void exchange(MPI_Comm comm, int calls) {
  for (int call = 0; call < calls; ++call) {
    MPI_Alltoall(&sent[call], 1, MPI_INT, received, 1, MPI_INT, comm);
    note(received, size * sizeof(int));
  }
}

static void scribble_over_freed_memory(void) {
  static void* volatile blocks[1000];
  for (size_t index = 0; index < 1000; ++index) {
    const size_t bytes = 8 + index % 250 * 8;
    free(blocks[index]);
    blocks[index] = memset(malloc(bytes), 0x5a, bytes);
  }
}

static void pass_token(int from, int to) {
  if (rank == from) MPI_Send(NULL, 0, MPI_INT, to, 0, MPI_COMM_WORLD);
  if (rank == to) MPI_Recv(NULL, 0, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* State that outlives its object */

static int on_delete(MPI_Comm comm, int key, void* value, void* extra) {
  (void)key, (void)value, (void)extra;
  exchange(comm, 10);
  return MPI_SUCCESS;
}

static void delete_callback(void) {
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
  for (int iteration = 0; iteration < 6; ++iteration) {
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, iteration % 2 ? rank : -rank, &comm);
    if (rank == 0) MPI_Comm_set_attr(comm, key, NULL);
    exchange(comm, iteration == 2 ? 0 : 20);
    if (rank != 0) MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free(&comm);
  }
}

static void reduce(void) {
  long most = rank;
  MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  note(&most, sizeof most);
}

static void finish(void) {
  printf("rank %d: %jx\n", rank, (uintmax_t)digest);
  MPI_Finalize();
}

static void reduce_and_finish(void) {
  if (rank == 0) scribble_over_freed_memory();
  reduce();
  finish();
}

static void at_exit(void) {
  atexit(reduce_and_finish);
  for (int call = 0; call < 12; ++call) reduce();
  exit(0); /* NOLINT(concurrency-mt-unsafe) */
}

static MPI_Comm shared_comm;
static MPI_Datatype shared_type;

static void* free_both(void* unused) {
  usleep(300000);
  MPI_Comm_free(&shared_comm);
#ifndef OPEN_MPI /* It holds no reference to the type itself. */
  MPI_Type_free(&shared_type);
#endif
  scribble_over_freed_memory();
  pass_token(0, 1);
  return unused;
}

/* In the call that sets up, and in a later one. */
static void free_in_use(void) {
  for (int calls = 8; calls <= 10; calls += 2) {
    MPI_Comm_dup(MPI_COMM_WORLD, &shared_comm);
    MPI_Type_vector(2, 1, 2, MPI_INT, &shared_type);
    MPI_Type_commit(&shared_type);
    exchange(shared_comm, calls);
    MPI_Comm comm = shared_comm;
    MPI_Datatype type = shared_type;
    pthread_t thread;
    const int is_first = rank == 0;
    if (is_first) pthread_create(&thread, NULL, free_both, NULL);
    if (!is_first) pass_token(0, 1);
    MPI_Alltoall(sent, 1, type, received, 1, type, comm);
    note(received, 3 * sizeof(int) * size);
    if (is_first) pthread_join(thread, NULL);
    if (!is_first) MPI_Comm_free(&comm);
  }
}

/* One rank alone */

static void empty_bcast(void) {
  MPI_Bcast(NULL, 0, rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
  exchange(MPI_COMM_WORLD, 60);
}

static void generous_own_block(void) {
  const int ones[kMostRanks] = {1, 1, 1, 1, 1, 1, 1, 1};
  const int rooms[kMostRanks] = {1, rank == 1 ? 2 : 1, 1, 1, 1, 1, 1, 1};
  const int places[kMostRanks] = {0, 2, 4, 6, 8, 10, 12, 14};
  for (int call = 0; call < 60; ++call) {
    MPI_Alltoallv(&sent[call], ones, places, MPI_INT, received, rooms, places, MPI_INT, MPI_COMM_WORLD);
    note(received, 2 * sizeof(int) * size);
  }
}

static void generous_alltoallv(void) {
  int counts[kMostRanks];
  int rooms[kMostRanks];
  int places[kMostRanks];
  for (int peer = 0; peer < size; ++peer) {
    counts[peer] = 2;
    rooms[peer] = peer == rank ? 2 : kLong;
    places[peer] = peer * kLong;
  }
  for (int call = 0; call < 60; ++call) {
    MPI_Alltoallv(&sent[call], counts, places, MPI_INT, received, rooms, places, MPI_INT, MPI_COMM_WORLD);
    for (int peer = 0; peer < size; ++peer) note(&received[places[peer]], 3 * sizeof(int));
  }
}

static void generous_bcast(void) {
  for (int call = 0; call < 200; ++call) {
    received[0] = sent[call];
    MPI_Bcast(received, rank == 0 ? 1 : 1 + call % 3 * 100, MPI_INT, 0, MPI_COMM_WORLD);
    note(received, 2 * sizeof(int));
    if (call % 4 == 0) MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void deaf_rank(void) {
  for (int call = 0; call < 100; ++call) {
    received[0] = sent[call];
    MPI_Bcast(received, rank == size - 1 ? 0 : 1, MPI_INT, 0, MPI_COMM_WORLD);
    note(received, sizeof(int));
    reduce();
  }
}

static void generous_allgather(void) {
  for (int call = 0; call < 100; ++call) {
    MPI_Allgather(&sent[call], 1, MPI_INT, received, rank == 1 && call % 2 ? 100 : 1, MPI_INT,
                  MPI_COMM_WORLD);
    note(received, 101 * sizeof(int));
  }
}

static void aliased_alltoall(void) {
  exchange(MPI_COMM_WORLD, 10);
  memcpy(received, sent, size * sizeof(int));
  MPI_Alltoall(rank == 0 ? received : sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
  if (rank == 0) note(received, size * sizeof(int));
}

/* Datatypes */

static void empty_member(void) {
  MPI_Datatype members[2] = {MPI_INT};
  MPI_Datatype record;
  MPI_Type_contiguous(0, MPI_INT, &members[1]);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 16}, members, &record);
  MPI_Type_commit(&record);
  exchange(MPI_COMM_WORLD, 10);
  for (int call = 0; call < 8; ++call) {
    memcpy(received, &sent[call], 32 * sizeof(int));
    MPI_Bcast(received, 4, rank == 0 && call % 2 ? MPI_INT : record, 0, MPI_COMM_WORLD);
    note(received, 32 * sizeof(int));
  }
}

/* What the MPI would have done */

static void sum_doubles(MPI_Comm comm) {
  double sums[200];
  for (int index = 0; index < 200; ++index) sums[index] = ldexp(sin(1000.0 * rank + index), index % 7);
  MPI_Allreduce(MPI_IN_PLACE, sums, 200, MPI_DOUBLE, MPI_SUM, comm);
  note(sums, sizeof sums);
}

static void sums_after_other_calls(void) {
  for (int kind = 0; kind < 4; ++kind) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    exchange(comm, kind == 3 ? 70 : 10); /* So many are scored too. */
    for (int call = 0; call < 3; ++call) {
      if (kind == 0) MPI_Allreduce(sent, received, 1, MPI_INT, MPI_SUM, comm);
      if (kind == 1) MPI_Bcast(received, 1, MPI_INT, 0, comm);
      if (kind == 2) MPI_Barrier(comm);
    }
    for (int call = 0; call < 6; ++call) sum_doubles(comm);
    MPI_Comm_free(&comm);
  }
}

/* Rank 1 makes `calls` broadcasts only after the root has returned from all of them. */
static void run_ahead(int calls) {
  if (rank == 1) pass_token(0, 1);
  for (int call = 0; call < calls; ++call) {
    received[0] = sent[call];
    MPI_Bcast(received, 1, MPI_INT, 0, MPI_COMM_WORLD);
    note(received, sizeof(int));
  }
  if (rank == 0) pass_token(0, 1);
}

static void early_root(void) {
  run_ahead(12);
  for (int iteration = 0; iteration < 20; ++iteration) run_ahead(1);
  MPI_Barrier(MPI_COMM_WORLD);
  run_ahead(12);
  for (int iteration = 0; iteration < 100; ++iteration) {
    if (iteration % 10 == 0) MPI_Barrier(MPI_COMM_WORLD);
    run_ahead(1);
  }
}

/* The ranks at either end make many small calls before the other has made one. */
static void early_leaves(void) {
  for (int iteration = 0; iteration < 60; ++iteration) {
    const int first = iteration % 3 == 0 ? 0 : size - 1;
    const int second = size - 1 - first;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == second) pass_token(first, second);
    for (int call = 0; call < 12; ++call) {
      if (iteration % 3 == 0) MPI_Scatter(sent, 16, MPI_INT, received, 16, MPI_INT, 0, MPI_COMM_WORLD);
      if (iteration % 3 == 1)
        MPI_Gatherv(sent, 1, MPI_INT, received, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0, MPI_COMM_WORLD);
      if (iteration % 3 == 2) MPI_Reduce(sent, received, 2, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
      note(received, 2 * sizeof(int));
    }
    if (rank == first) pass_token(first, second);
  }
}

static void early_init(void) {
  MPI_Request request;
  if (rank == 1) pass_token(0, 1);
  MPI_Alltoall_init(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 0) pass_token(0, 1);
  for (int start = 0; start < 10; ++start) {
    sent[0] += start;
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    note(received, size * sizeof(int));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Request_free(&request);
}

static void revoked(void) {
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  exchange(comm, 10);
  MPI_Barrier(MPI_COMM_WORLD);
  int error = 0;
  /* Without fault tolerance, nobody else hears of it. */
  if (rank == 0 || getenv("OMPI_MCA_mpi_ft_enable") == NULL) MPIX_Comm_revoke(comm);
  if (rank != 0) MPI_Error_class(MPI_Barrier(comm), &error);
  note(&error, sizeof error);
  MPI_Barrier(MPI_COMM_WORLD);
#endif
}

/* For --verify, --skip and the message about a stall */

static void long_blocks(void) {
  for (int call = 0; call < 11; ++call) {
    MPI_Request request = MPI_REQUEST_NULL;
    ++sent[kLong];
    if (call < 9) MPI_Barrier(MPI_COMM_WORLD);
    if (call == 9) MPI_Alltoall(sent, kLong, MPI_INT, received, kLong, MPI_INT, MPI_COMM_WORLD);
    if (call == 10) MPI_Ialltoall(sent, kLong, MPI_INT, received, kLong, MPI_INT, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    note(received, sizeof(int) * kLong * size);
  }
}

static void long_bcast(void) {
  for (int call = 0; call < 12; ++call) {
    MPI_Bcast(received, kLong, MPI_INT, 0, MPI_COMM_WORLD);
    ++received[0];
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void late_rank(void) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  MPI_Comm_set_name(comm, "rows");
  exchange(comm, 10);
  if (rank == size - 1) sleep(2);
  exchange(comm, 1);
  if (rank == size - 1) sleep(2);
  MPI_Request request;
  MPI_Ialltoall(sent, 1, MPI_INT, received, 1, MPI_INT, comm, &request);
  for (int has_ended = 0; !has_ended;) MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

#define CASE(name) \
  { #name, name }

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {CASE(delete_callback),    CASE(at_exit),
               CASE(free_in_use),        CASE(empty_bcast),
               CASE(generous_own_block), CASE(generous_alltoallv),
               CASE(generous_bcast),     CASE(deaf_rank),
               CASE(generous_allgather), CASE(aliased_alltoall),
               CASE(empty_member),       CASE(sums_after_other_calls),
               CASE(early_root),         CASE(early_leaves),
               CASE(early_init),         CASE(revoked),
               CASE(long_blocks),        CASE(long_bcast),
               CASE(late_rank)};
  int level = strcmp(argv[1], "free_in_use") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, level, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int index = 0; index < kMostRanks * kLong; ++index) sent[index] = 1000000 * rank + index;
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    if (strcmp(argv[1], cases[index].name) != 0) continue;
    cases[index].run();
    finish();
    return 0;
  }
  return 1;
}
