#include "runtime/resident/kernel_signals.h"

#include <atomic>
#include <cerrno>

#include "common/sys/this_thread.h"

namespace carpool::runtime {
namespace {

std::atomic<pid_t> process_of_signal_lock = 0;
std::atomic<bool> is_signal_lock_taken = false;

}  // namespace

KernelAction KernelAction::of(int signal) {
  KernelAction action;
  syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
  return action;
}

// A handler returns through a stub of glibc's, whose address shows in the action that glibc has installed.
std::optional<KernelAction> KernelAction::running(SignalHandler own_handler) {
  if (!kKnowsProcessor) return std::nullopt;
  KernelAction action = of(kReservedSignal);
  if (action.is_default() || action.is_ignored()) return std::nullopt;
  action.handler = own_handler;
  action.flags |= SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  action.mask = UINT64_MAX;
  return action;
}

void KernelAction::install(int signal) const {
  syscall(SYS_rt_sigaction, signal, this, nullptr, sizeof mask);
}

std::uint64_t exchange_signal_mask(std::uint64_t mask) {
  std::uint64_t old = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

void SignalLock::bind_to_process() {
  const pid_t process = getpid();
  // The thread that held it at a fork is not in the child.
  if (process_of_signal_lock.exchange(process) != process) is_signal_lock_taken = false;
}

SignalLock::SignalLock()
    : old_errno_(errno),
      old_mask_(exchange_signal_mask(UINT64_MAX)),
      is_held_(process_of_signal_lock == getpid()) {
  while (is_held_ && is_signal_lock_taken.exchange(true, std::memory_order_acquire)) sleep_microseconds(1);
}

SignalLock::~SignalLock() {
  if (is_held_) is_signal_lock_taken.store(false, std::memory_order_release);
  exchange_signal_mask(old_mask_);
  errno = old_errno_;
}

}  // namespace carpool::runtime
