#include "runtime/profiler/unwind/signal_stacks.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <new>
#include <optional>
#include <utility>

#include "common/sys/this_thread.h"
#include "common/units.h"
#include "runtime/profiler/unwind/kernel_signals.h"

namespace carpool::runtime {
namespace {

// The program's own SA_ONSTACK handlers run here too, and so it is as large as a thread's usual stack. Only
// the pages that are used take memory.
constexpr std::size_t kSignalStackBytes = 8 * kMiB;
constexpr std::size_t kSignalGuardBytes = 64 * kKiB;

// It lies right above the thread's signal stack, in the same mapping.
struct alignas(kCacheLine) StackedThread {
  std::byte* stack() { return reinterpret_cast<std::byte*>(this) - kStackBytes; }
  static constexpr std::size_t kStackBytes = kSignalStackBytes - 4 * kCacheLine;

  ThreadRoutine routine = nullptr;
  void* argument = nullptr;
  // The rest is under the SignalLock.
  StackedThread* next = nullptr;
  StackedThread* previous = nullptr;
  pid_t id = 0;
  int lifts = 0;  // A handler may call sigaltstack too.
  bool is_fit = false;
  std::optional<timer_t> timer{};
  itimerspec remaining{};
};
static_assert(StackedThread::kStackBytes + sizeof(StackedThread) <= kSignalStackBytes);

std::atomic<bool> are_stacks_enabled = false;
pthread_key_t stacked_thread_end{};
StackedThread* stacked_threads = nullptr;
thread_local constinit StackedThread* own_stacked_thread = nullptr;

StackedThread* map_signal_stack() {
  const int old_errno = errno;
  void* start = mmap(nullptr, kSignalGuardBytes + kSignalStackBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) {
    std::byte* stack = static_cast<std::byte*>(start) + kSignalGuardBytes;
    madvise(stack, kSignalStackBytes, MADV_NOHUGEPAGE);
    errno = old_errno;
    if (mprotect(stack, kSignalStackBytes, PROT_READ | PROT_WRITE) == 0)
      return new (stack + StackedThread::kStackBytes) StackedThread;
    munmap(start, kSignalGuardBytes + kSignalStackBytes);
  }
  errno = old_errno;
  return nullptr;
}

void unmap_signal_stack(StackedThread& thread) {
  munmap(thread.stack() - kSignalGuardBytes, kSignalGuardBytes + kSignalStackBytes);
}

stack_t installed_signal_stack() {
  stack_t stack{};
  syscall(SYS_sigaltstack, nullptr, &stack);
  return stack;
}

// One of the program's needs room for a handler of its own and for ours on top, each with the kernel's frame.
bool is_fit_for_samples(const stack_t& stack) {
  constexpr unsigned long kLeastSignalStack = 51;  // AT_MINSIGSTKSZ, which older kernels do not give.
  constexpr std::size_t kFrameWithAvx512 = 3632;
  constexpr std::size_t kHandlerBytes = 3 * kKiB;
  const std::size_t frame = std::max<std::size_t>(getauxval(kLeastSignalStack), kFrameWithAvx512);
  // With SS_AUTODISARM, the thread may go on without it.
  return (stack.ss_flags & ~SS_ONSTACK) == 0 && stack.ss_size >= 2 * (frame + kHandlerBytes);
}

void settle_signal_stack(StackedThread& thread) {
  if ((installed_signal_stack().ss_flags & SS_DISABLE) != 0) {
    const stack_t ours{thread.stack(), 0, StackedThread::kStackBytes};
    syscall(SYS_sigaltstack, &ours, nullptr);
  }
  thread.is_fit = is_fit_for_samples(installed_signal_stack());
  if (thread.is_fit && thread.timer) timer_settime(*thread.timer, 0, &thread.remaining, nullptr);
}

// A sample that is on its way arrives when the lock is let go, while the stack is still there.
void pause_samples(StackedThread& thread) {
  const SignalLock lock;
  if (!lock) return;
  ++thread.lifts;
  if (const itimerspec never{}; std::exchange(thread.is_fit, false) && thread.timer) {
    timer_settime(*thread.timer, 0, &never, &thread.remaining);
    if (thread.remaining.it_value.tv_nsec == 0) thread.remaining.it_value = thread.remaining.it_interval;
  }
}

// False while a handler runs on it.
bool remove_signal_stack(StackedThread& thread) {
  const stack_t none{nullptr, SS_DISABLE, 0};
  const stack_t installed = installed_signal_stack();
  if (installed.ss_sp != thread.stack()) return true;
  return (installed.ss_flags & SS_ONSTACK) == 0 && syscall(SYS_sigaltstack, &none, nullptr) == 0;
}

void enlist_thread(StackedThread& thread) {
  pthread_setspecific(stacked_thread_end, &thread);
  const SignalLock lock;
  if (!lock) return;
  thread.id = own_thread_id();
  thread.next = std::exchange(stacked_threads, &thread);
  if (thread.next != nullptr) thread.next->previous = &thread;
  own_stacked_thread = &thread;
  settle_signal_stack(thread);
}

void on_stacked_thread_end(void* ending) {
  StackedThread& thread = *static_cast<StackedThread*>(ending);
  pause_samples(thread);
  if (const SignalLock lock; lock && own_stacked_thread != nullptr) {
    (thread.previous != nullptr ? thread.previous->next : stacked_threads) = thread.next;
    if (thread.next != nullptr) thread.next->previous = thread.previous;
  }
  own_stacked_thread = nullptr;
  if (remove_signal_stack(thread)) unmap_signal_stack(thread);
}

// The child has one thread, and no timers.
void forget_other_threads() {
  SignalLock::bind_to_process();
  stacked_threads = own_stacked_thread;
  if (stacked_threads == nullptr) return;
  stacked_threads->next = stacked_threads->previous = nullptr;
  stacked_threads->id = own_thread_id();
  stacked_threads->timer.reset();
}

void* enter_stacked_thread(void* starting) {
  StackedThread& thread = *static_cast<StackedThread*>(starting);
  enlist_thread(thread);
  return thread.routine(thread.argument);
}

StackedThread* find_stacked_thread(pid_t id) {
  StackedThread* thread = stacked_threads;
  while (thread != nullptr && thread->id != id) thread = thread->next;
  return thread;
}

}  // namespace

void enable_signal_stacks() {
  static const bool is_set_up = [] {
    SignalLock::bind_to_process();
    return kKnowsProcessor && pthread_key_create(&stacked_thread_end, on_stacked_thread_end) == 0 &&
           pthread_atfork(nullptr, nullptr, forget_other_threads) == 0;
  }();
  are_stacks_enabled = is_set_up;
  StackedThread* thread = is_set_up && own_stacked_thread == nullptr ? map_signal_stack() : nullptr;
  if (thread != nullptr) enlist_thread(*thread);
}

int create_thread_with_signal_stack(ThreadCreator create, pthread_t* thread, const pthread_attr_t* attributes,
                                    ThreadRoutine routine, void* argument) {
  StackedThread* stacked = are_stacks_enabled ? map_signal_stack() : nullptr;
  if (stacked == nullptr) return create(thread, attributes, routine, argument);
  stacked->routine = routine;
  stacked->argument = argument;
  if (create(thread, attributes, enter_stacked_thread, stacked) == 0) return 0;
  // It may have taken the last of the memory.
  unmap_signal_stack(*stacked);
  return create(thread, attributes, routine, argument);
}

bool is_thread_entry(std::uintptr_t function) {
  return function == reinterpret_cast<std::uintptr_t>(enter_stacked_thread);
}

SignalStackLifted::SignalStackLifted() {
  if (own_stacked_thread == nullptr) return;
  pause_samples(*own_stacked_thread);
  remove_signal_stack(*own_stacked_thread);
}

SignalStackLifted::~SignalStackLifted() {
  if (own_stacked_thread == nullptr) return;
  if (const SignalLock lock; lock && --own_stacked_thread->lifts == 0)
    settle_signal_stack(*own_stacked_thread);
}

bool attach_timer(pid_t thread, timer_t timer, long period_nanoseconds) {
  const SignalLock lock;
  StackedThread* stacked = lock ? find_stacked_thread(thread) : nullptr;
  if (stacked == nullptr || !stacked->is_fit) return false;
  stacked->timer = timer;
  stacked->remaining = {{0, period_nanoseconds}, {0, period_nanoseconds}};
  return timer_settime(timer, 0, &stacked->remaining, nullptr) == 0;
}

void detach_timer(pid_t thread, timer_t timer) {
  const SignalLock lock;
  StackedThread* stacked = lock ? find_stacked_thread(thread) : nullptr;
  if (stacked != nullptr && stacked->timer == timer) stacked->timer.reset();
}

}  // namespace carpool::runtime
