/* Prints what it can see of its own process, which must be the same with Carpool. Usage: observer MODE */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#ifdef WITH_LARGE_TLS
_Thread_local char large_thread_local[4 << 20];
#endif

enum { kPaint = 0x5a, kGuardBytes = 65536, kDescriptors = 256 };

/* About a tenth of a second in a few bytes of stack, with no library. */
static void compute(void) {
  for (volatile long iteration = 0; iteration < 100000000;) iteration = iteration + 1;
}

static void* call_routine(void* routine) {
  (*(void (**)(void))routine)();
  return NULL;
}

static void on_new_thread(void (*routine)(void), size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_t thread = 0;
  pthread_attr_init(&attributes);
  if (stack_bytes > 0) pthread_attr_setstacksize(&attributes, stack_bytes);
  if (pthread_create(&thread, &attributes, call_routine, (void*)&routine) != 0) abort();
  pthread_join(thread, NULL);
}

static char* painted_stack(size_t bytes) {
  char* guard = mmap(NULL, kGuardBytes + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(guard + kGuardBytes, bytes, PROT_READ | PROT_WRITE);
  return memset(guard + kGuardBytes, kPaint, bytes);
}

static size_t used_of(const char* stack, size_t bytes) {
  size_t untouched = 0;
  while (untouched < bytes && stack[untouched] == kPaint) ++untouched;
  return bytes - untouched;
}

static size_t used_by_coroutine(void (*routine)(void), size_t bytes) {
  ucontext_t scheduler;
  ucontext_t task;
  char* stack = painted_stack(bytes);
  getcontext(&task);
  task.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
  task.uc_link = &scheduler;
  makecontext(&task, routine, 0);
  swapcontext(&scheduler, &task);
  return used_of(stack, bytes);
}

static volatile sig_atomic_t signals_seen;
static void count_signal(int number) { signals_seen = signals_seen + (number != 0); }

/* As PETSc does after MPI_Init, but for every signal. */
static void handles_all(void) {
  compute();
  for (int number = 1; number < NSIG; ++number) signal(number, count_signal);
  compute();
  printf("%d signals\n", (int)signals_seen);
}

static void waits_for_all(void) {
  sigset_t all;
  struct signalfd_siginfo info;
  memset(&all, 0xff, sizeof all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  const int file = signalfd(-1, &all, SFD_NONBLOCK);
  compute();
  printf("signalfd %zd\n", read(file, &info, sizeof info));
  compute();
  printf("sigtimedwait %d\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
}

static const char* owner_of(sighandler_t handler) {
  Dl_info object;
  void* address = NULL;
  if (handler == SIG_DFL || handler == SIG_IGN) return handler == SIG_DFL ? "default" : "ignored";
  if (handler == SIG_HOLD) return "held";
  memcpy((void*)&address, (void*)&handler, sizeof address);
  return dladdr(address, &object) ? basename(object.dli_fname) : "unknown";
}

static void print_action(int number) {
  struct sigaction action = {0};
  if (sigaction(number, NULL, &action) == 0)
    printf("%d: %s %x %d\n", number, owner_of(action.sa_handler), action.sa_flags,
           sigismember(&action.sa_mask, SIGUSR1));
}

static void print_signal_stack(void) {
  stack_t stack;
  sigaltstack(NULL, &stack);
  printf("stack: %zu %d\n", stack.ss_size, stack.ss_flags);
}

static void print_mask(int number) {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  /* NOLINTNEXTLINE(bugprone-signal-handler): the signal comes only from raise */
  printf("blocked: %d %d %d\n", sigismember(&mask, number), sigismember(&mask, SIGUSR1),
         sigismember(&mask, SIGUSR2));
}

static void reads_actions(void) {
  sleep(1);
  for (int number = 1; number < NSIG; ++number) print_action(number);
  sighandler_t (*const setters[])(int, sighandler_t) = {signal, ssignal, sysv_signal, sigset};
  for (size_t index = 0; index < sizeof setters / sizeof *setters; ++index) {
    puts(owner_of(setters[index](SIGINT, print_mask)));
    raise(SIGINT);
    print_action(SIGINT);
    puts(owner_of(setters[index](SIGINT, SIG_DFL)));
  }
  puts(owner_of(sigset(SIGINT, SIG_HOLD)));
  puts(owner_of(sigset(SIGINT, SIG_DFL)));
  struct sigaction action = {.sa_handler = print_mask, .sa_flags = SA_NODEFER};
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(SIGTERM, &action, NULL);
  siginterrupt(SIGTERM, 0);
  raise(SIGTERM);
  print_action(SIGTERM);
  sigignore(SIGXCPU);
  raise(SIGXCPU);
  print_action(SIGXCPU);
  print_signal_stack();
  on_new_thread(print_signal_stack, 0);
  compute();
}

static void compute_in_coroutine(void) { printf("%zu bytes\n", used_by_coroutine(compute, 4096)); }

static pthread_barrier_t mpi_has_started;
static pthread_t early_thread;
static void* wait_and_compute(void* unused) {
  pthread_barrier_wait(&mpi_has_started);
  compute_in_coroutine();
  return unused;
}

static void on_early_thread(void) {
  pthread_barrier_wait(&mpi_has_started);
  pthread_join(early_thread, NULL);
}

static void on_small_thread(void) {
  for (int iteration = 0; iteration < 3; ++iteration)
    on_new_thread(compute_in_coroutine, (size_t)PTHREAD_STACK_MIN);
}

static stack_t own_signal_stack;
static void print_where(int number) {
  printf("on its own stack: %d\n",
         (size_t)((char*)&number - (char*)own_signal_stack.ss_sp) < own_signal_stack.ss_size);
}

static void has_small_signal_stack(void) {
  own_signal_stack = (stack_t){.ss_sp = painted_stack(8192), .ss_size = 8192};
  if (sigaltstack(&own_signal_stack, NULL) != 0) abort();
  compute();
  printf("%zu bytes\n", used_of(own_signal_stack.ss_sp, own_signal_stack.ss_size));
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
  print_signal_stack();
  compute_in_coroutine();
}

static void has_large_signal_stack(void) {
  own_signal_stack = (stack_t){.ss_sp = painted_stack(65536), .ss_size = 65536};
  sigaltstack(&own_signal_stack, NULL);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = print_where, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGTERM);
  print_signal_stack();
  compute_in_coroutine();
}

static void fill_a_megabyte(int number) {
  volatile char bytes[1 << 20];
  for (size_t index = sizeof bytes; index-- > 0;) bytes[index] = (char)number;
}

static void has_deep_handler(void) {
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL); /* UCX and the sanitizers give it a small one. */
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fill_a_megabyte, .sa_flags = SA_ONSTACK}, NULL);
  raise(SIGUSR1);
  compute_in_coroutine();
}

static void sleeps_often(void) {
  int cut_short = 0;
  compute();
  while (clock() < CLOCKS_PER_SEC) cut_short += (poll(NULL, 0, 0) != 0) + (usleep(1) != 0);
  printf("%d cut short\n", cut_short);
}

/* glibc tells the other threads with the signal that the samples use. */
static void changes_group(void) {
  compute();
  printf("setgid %d\n", setgid(getgid()));
}

static void traps_arithmetic(void) {
  compute();
  MPI_Barrier(MPI_COMM_WORLD);
  printf("traps %x\n", fegetexcept());
}

static void make_new_calls(void) {
  int numbers[2] = {0};
  MPI_Request request = MPI_REQUEST_NULL;
  for (int iteration = 0; iteration < 10000; ++iteration) {
    MPI_Irecv(&numbers[0], 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(&numbers[1], 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&numbers[0], &numbers[1], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void print_depth_of_calls(void) { printf("%zu\n", used_by_coroutine(make_new_calls, 65536)); }
static void measures_calls(void) { on_new_thread(print_depth_of_calls, 0); }

static void broadcast_often(MPI_Comm comm) {
  for (int step = 0; step < 40; ++step) {
    int word = step;
    MPI_Bcast(&word, 1, MPI_INT, 0, comm);
    MPI_Barrier(comm);
  }
}

static int count_open_streams(void) {
  int count = 0;
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) count += fcntl(stream, F_GETFD) >= 0;
  return count;
}

static int streams_seen_open;
static void use_mpi_and_look(void) {
  broadcast_often(MPI_COMM_WORLD);
  streams_seen_open += count_open_streams();
}

static void closes_streams(void) {
  const int output = dup(STDOUT_FILENO);
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) close(stream);
  on_new_thread(use_mpi_and_look, 0);
  compute();
  /* The profiler's thread opens files all the while. */
  for (const double until = MPI_Wtime() + 1.5; MPI_Wtime() < until;)
    streams_seen_open += count_open_streams();
  dup2(output, STDOUT_FILENO);
  printf("%d open\n", streams_seen_open);
}

static char is_replaced[kDescriptors];

/* All but the MPI's own, which it could not do without. */
static void replace_descriptors(void) {
  broadcast_often(MPI_COMM_WORLD);
  const int file = fileno(tmpfile());
  for (int descriptor = 0; descriptor < kDescriptors; ++descriptor) {
    char link[64];
    char name[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, name, sizeof name - 1) < 0) continue;
    if (!strstr(name, "/dev/shm/#") && !strstr(name, "schedstat") && !strstr(name, ".carpool")) continue;
    is_replaced[descriptor] = 1;
    dup2(file, descriptor);
  }
}

static int count_harmed_files(void) {
  int count = 0;
  struct stat status;
  for (int descriptor = 0; descriptor < kDescriptors; ++descriptor)
    count += is_replaced[descriptor] && (fstat(descriptor, &status) != 0 || status.st_size != 0);
  return count;
}

static void replaces_descriptors(void) {
  MPI_Comm comm = MPI_COMM_NULL;
  on_new_thread(replace_descriptors, 0);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  broadcast_often(comm);
  compute();
  sleep(1);
  int status = 0;
  const pid_t child = fork();
  if (child == 0) _exit(count_harmed_files());
  waitpid(child, &status, 0);
  printf("%d harmed, and %d in a child\n", count_harmed_files(), WEXITSTATUS(status));
  if (memchr(is_replaced, 1, sizeof is_replaced)) fputs("replaced some\n", stderr);
}

static struct sigaction found_action;
static void pass_on(int number) {
  if (found_action.sa_handler == SIG_DFL) {
    signal(number, SIG_DFL);
    raise(number);
  } else {
    found_action.sa_handler(number);
  }
}

static void chains_late(void) {
  compute();
  sleep(1);
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = pass_on}, &found_action);
  raise(SIGTERM);
}

static void ends_in_sigsuspend(void) {
  sigset_t term;
  sigset_t old;
  compute();
  sleep(1);
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  sigprocmask(SIG_BLOCK, &term, &old);
  raise(SIGTERM);
  sigsuspend(&old);
  _exit(0);
}

/* Python's subprocess module does so. */
static void resets_in_vfork(void) {
  compute();
  signal(SIGTERM, print_mask);
  /* NOLINTBEGIN(clang-analyzer-unix.Vfork, clang-analyzer-security.insecureAPI.vfork) */
  if (vfork() == 0) _exit(signal(SIGTERM, SIG_DFL) == print_mask ? 0 : 1);
  /* NOLINTEND(clang-analyzer-unix.Vfork, clang-analyzer-security.insecureAPI.vfork) */
  raise(SIGTERM);
  print_action(SIGTERM);
}

/* Letting go of so much memory takes the kernel some ticks, so a timer runs out during the exec. */
static void executes(void) {
  compute();
  sleep(2);
  const size_t bytes = 256 << 20;
  void* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory != MAP_FAILED)
    execlp("grep", "grep", "-E", "^(Sig|Shd)(Pnd|Blk|Ign)", "/proc/self/status", NULL);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)(void);
  } modes[] = {{"handles", handles_all},
               {"waits", waits_for_all},
               {"actions", reads_actions},
               {"coroutine", compute_in_coroutine},
               {"early-thread", on_early_thread},
               {"small-thread", on_small_thread},
               {"small-signal-stack", has_small_signal_stack},
               {"large-signal-stack", has_large_signal_stack},
               {"deep-handler", has_deep_handler},
               {"sleeps", sleeps_often},
               {"group", changes_group},
               {"traps", traps_arithmetic},
               {"depth", measures_calls},
               {"closes", closes_streams},
               {"replaces", replaces_descriptors},
               {"chains", chains_late},
               {"suspends", ends_in_sigsuspend},
               {"vforks", resets_in_vfork},
               {"executes", executes}};
  if (argc != 2) return 2;
  if (strcmp(argv[1], "early-thread") == 0) {
    pthread_barrier_init(&mpi_has_started, NULL, 2);
    pthread_create(&early_thread, NULL, wait_and_compute, NULL);
  }
  if (strcmp(argv[1], "traps") == 0) feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
  for (size_t mode = 0; mode < sizeof modes / sizeof *modes; ++mode) {
    if (strcmp(argv[1], modes[mode].name) == 0) modes[mode].run();
  }
  return MPI_Finalize();
}
