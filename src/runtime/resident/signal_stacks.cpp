#include "runtime/resident/signal_stacks.h"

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
#include "runtime/resident/kernel_signals.h"

namespace carpool::runtime {
namespace {

// The program's own SA_ONSTACK handlers run here too, and so it is as large as a thread's usual stack. Only
// the pages that are used take memory.
constexpr std::size_t kSignalStackBytes = 8 * kMiB;
constexpr std::size_t kSignalGuardBytes = 64 * kKiB;

// It lies right above the thread's signal stack, in the same mapping.
struct alignas(kCacheLine) ThreadStack {
  std::byte* stack() { return reinterpret_cast<std::byte*>(this) - kStackBytes; }
  static constexpr std::size_t kStackBytes = kSignalStackBytes - 4 * kCacheLine;

  ThreadRoutine routine = nullptr;
  void* argument = nullptr;
  // The rest is under the SignalLock.
  ThreadStack* next = nullptr;
  ThreadStack* previous = nullptr;
  pid_t id = 0;
  int pauses = 0;  // A handler may call sigaltstack too.
  bool is_usable = false;
  std::optional<timer_t> timer{};
  itimerspec remaining{};
};
static_assert(ThreadStack::kStackBytes + sizeof(ThreadStack) <= kSignalStackBytes);

std::atomic<bool> are_stacks_enabled = false;
pthread_key_t thread_stack_key{};
ThreadStack* thread_stacks = nullptr;
thread_local constinit ThreadStack* own_thread_stack = nullptr;

ThreadStack* map_signal_stack() {
  const int old_errno = errno;
  void* start = mmap(nullptr, kSignalGuardBytes + kSignalStackBytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (start != MAP_FAILED) {
    std::byte* stack = static_cast<std::byte*>(start) + kSignalGuardBytes;
    madvise(stack, kSignalStackBytes, MADV_NOHUGEPAGE);
    errno = old_errno;
    if (mprotect(stack, kSignalStackBytes, PROT_READ | PROT_WRITE) == 0)
      return new (stack + ThreadStack::kStackBytes) ThreadStack;
    munmap(start, kSignalGuardBytes + kSignalStackBytes);
  }
  errno = old_errno;
  return nullptr;
}

void unmap_signal_stack(ThreadStack& thread) {
  munmap(thread.stack() - kSignalGuardBytes, kSignalGuardBytes + kSignalStackBytes);
}

stack_t installed_signal_stack() {
  stack_t stack{};
  syscall(SYS_sigaltstack, nullptr, &stack);
  return stack;
}

// One of the program's needs room for a handler of its own and for ours on top, each with the kernel's frame.
bool is_usable_for_samples(const stack_t& stack) {
  constexpr unsigned long kLeastSignalStack = 51;  // AT_MINSIGSTKSZ, which older kernels do not give.
  constexpr std::size_t kFrameWithAvx512 = 3632;
  constexpr std::size_t kHandlerBytes = 3 * kKiB;
  const std::size_t frame = std::max<std::size_t>(getauxval(kLeastSignalStack), kFrameWithAvx512);
  // With SS_AUTODISARM, the thread may go on without it.
  return (stack.ss_flags & ~SS_ONSTACK) == 0 && stack.ss_size >= 2 * (frame + kHandlerBytes);
}

void install_signal_stack(ThreadStack& thread) {
  if ((installed_signal_stack().ss_flags & SS_DISABLE) != 0) {
    const stack_t ours{thread.stack(), 0, ThreadStack::kStackBytes};
    syscall(SYS_sigaltstack, &ours, nullptr);
  }
  thread.is_usable = is_usable_for_samples(installed_signal_stack());
  if (thread.is_usable && thread.timer) timer_settime(*thread.timer, 0, &thread.remaining, nullptr);
}

// A sample that is on its way arrives when the lock is let go, while the stack is still there.
void pause_samples(ThreadStack& thread) {
  const SignalLock lock;
  if (!lock) return;
  ++thread.pauses;
  if (const itimerspec never{}; std::exchange(thread.is_usable, false) && thread.timer) {
    timer_settime(*thread.timer, 0, &never, &thread.remaining);
    if (thread.remaining.it_value.tv_nsec == 0) thread.remaining.it_value = thread.remaining.it_interval;
  }
}

// False while a handler runs on it.
bool remove_signal_stack(ThreadStack& thread) {
  const stack_t none{nullptr, SS_DISABLE, 0};
  const stack_t installed = installed_signal_stack();
  if (installed.ss_sp != thread.stack()) return true;
  return (installed.ss_flags & SS_ONSTACK) == 0 && syscall(SYS_sigaltstack, &none, nullptr) == 0;
}

void register_thread(ThreadStack& thread) {
  pthread_setspecific(thread_stack_key, &thread);
  const SignalLock lock;
  if (!lock) return;
  thread.id = own_thread_id();
  thread.next = std::exchange(thread_stacks, &thread);
  if (thread.next != nullptr) thread.next->previous = &thread;
  own_thread_stack = &thread;
  install_signal_stack(thread);
}

void release_thread_stack(void* ending) {
  ThreadStack& thread = *static_cast<ThreadStack*>(ending);
  pause_samples(thread);
  if (const SignalLock lock; lock && own_thread_stack != nullptr) {
    (thread.previous != nullptr ? thread.previous->next : thread_stacks) = thread.next;
    if (thread.next != nullptr) thread.next->previous = thread.previous;
  }
  own_thread_stack = nullptr;
  if (remove_signal_stack(thread)) unmap_signal_stack(thread);
}

// The child has one thread, and no timers.
void forget_other_threads() {
  SignalLock::bind_to_process();
  thread_stacks = own_thread_stack;
  if (thread_stacks == nullptr) return;
  thread_stacks->next = thread_stacks->previous = nullptr;
  thread_stacks->id = own_thread_id();
  thread_stacks->timer.reset();
}

void* enter_thread_with_stack(void* starting) {
  ThreadStack& thread = *static_cast<ThreadStack*>(starting);
  register_thread(thread);
  return thread.routine(thread.argument);
}

ThreadStack* find_thread_stack(pid_t id) {
  ThreadStack* thread = thread_stacks;
  while (thread != nullptr && thread->id != id) thread = thread->next;
  return thread;
}

}  // namespace

void enable_signal_stacks() {
  static const bool is_set_up = [] {
    SignalLock::bind_to_process();
    return kKnowsProcessor && pthread_key_create(&thread_stack_key, release_thread_stack) == 0 &&
           pthread_atfork(nullptr, nullptr, forget_other_threads) == 0;
  }();
  are_stacks_enabled = is_set_up;
  ThreadStack* thread = is_set_up && own_thread_stack == nullptr ? map_signal_stack() : nullptr;
  if (thread != nullptr) register_thread(*thread);
}

int create_thread_with_signal_stack(ThreadCreator create, pthread_t* thread, const pthread_attr_t* attributes,
                                    ThreadRoutine routine, void* argument) {
  ThreadStack* stack = are_stacks_enabled ? map_signal_stack() : nullptr;
  if (stack == nullptr) return create(thread, attributes, routine, argument);
  stack->routine = routine;
  stack->argument = argument;
  if (create(thread, attributes, enter_thread_with_stack, stack) == 0) return 0;
  // It may have taken the last of the memory.
  unmap_signal_stack(*stack);
  return create(thread, attributes, routine, argument);
}

bool is_thread_entry(std::uintptr_t function) {
  return function == reinterpret_cast<std::uintptr_t>(enter_thread_with_stack);
}

SignalStackPause::SignalStackPause() {
  if (own_thread_stack == nullptr) return;
  pause_samples(*own_thread_stack);
  remove_signal_stack(*own_thread_stack);
}

SignalStackPause::~SignalStackPause() {
  if (own_thread_stack == nullptr) return;
  if (const SignalLock lock; lock && --own_thread_stack->pauses == 0) install_signal_stack(*own_thread_stack);
}

bool attach_timer(pid_t thread, timer_t timer, long period_nanoseconds) {
  const SignalLock lock;
  ThreadStack* stack = lock ? find_thread_stack(thread) : nullptr;
  if (stack == nullptr || !stack->is_usable) return false;
  stack->timer = timer;
  stack->remaining = {{0, period_nanoseconds}, {0, period_nanoseconds}};
  return timer_settime(timer, 0, &stack->remaining, nullptr) == 0;
}

void detach_timer(pid_t thread, timer_t timer) {
  const SignalLock lock;
  ThreadStack* stack = lock ? find_thread_stack(thread) : nullptr;
  if (stack != nullptr && stack->timer == timer) stack->timer.reset();
}

}  // namespace carpool::runtime
