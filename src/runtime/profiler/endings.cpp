#include "runtime/profiler/endings.h"

#include <pthread.h>
#include <ucontext.h>

#include <array>
#include <cerrno>
#include <utility>

#include "common/sys/this_thread.h"
#include "runtime/profiler/unwind/kernel_signals.h"
#include "runtime/profiler/writer.h"

namespace carpool::runtime {
namespace {

constexpr std::array kWatchedSignals{SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL,
                                     SIGTERM, SIGINT,  SIGHUP, SIGXCPU};

struct SignalWatch {
  std::atomic<bool> is_wanted = false;
  std::atomic<bool> has_come = false;
  std::atomic<SignalHandler> handler = nullptr;  // The program's. Null for the default action.
  // These are under the SignalLock.
  KernelAction action;  // The program's.
  bool is_installed = false;
  int pauses = 0;
};

constinit std::array<SignalWatch, 32> signal_watches{};
KernelAction action_for_default;

std::atomic<Writer*> writer_of_process = nullptr;
std::atomic<pid_t> recorded_process = 0;
std::atomic<int> ending_signal = 0;

// The child of a vfork shares the memory, and has no writer.
Writer* own_writer() { return recorded_process == getpid() ? writer_of_process.load() : nullptr; }

bool is_crash(int signal) {
  return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}

[[gnu::noinline]] void record_signal(int signal, void* context) {
  Writer* writer = own_writer();
  if (writer == nullptr) return;
  const int old_errno = errno;
  if (!signal_watches[signal].has_come.exchange(true) && is_crash(signal) && context != nullptr)
    sample_this_thread(context, Activity::crashing, 0);
  writer->write_now(Ending::signalled, signal);
  errno = old_errno;
}

// With `context`, it takes effect when the handler returns, so that a core shows the interrupted code.
void take_default_action(int signal, siginfo_t* info, void* context) {
  KernelAction{}.install(signal);
  if (info == nullptr || syscall(SYS_rt_tgsigqueueinfo, getpid(), own_thread_id(), signal, info) != 0)
    syscall(SYS_tgkill, getpid(), own_thread_id(), signal);
  if (context != nullptr) {
    // It may have come during a sigsuspend or pselect, after which it would be blocked again.
    sigdelset(&static_cast<ucontext_t*>(context)->uc_sigmask, signal);
  } else {
    exchange_signal_mask(~(std::uint64_t{1} << (signal - 1)));
  }
}

[[gnu::noinline]] void end_by_signal(int signal, siginfo_t* info, void* context) {
  if (own_writer() != nullptr) {
    ending_signal = signal;
    if (!is_crash(signal) && StateLock::defers(signal)) return;
  }
  record_signal(signal, context);
  take_default_action(signal, info, context);
}

void on_watched_signal(int signal, siginfo_t* info, void* context) {
  const SignalWatch& watch = signal_watches[signal];
  const SignalHandler handler = watch.handler;
  if (handler == nullptr) return end_by_signal(signal, info, context);
  // Only the first, since some runtimes take faults as a matter of course.
  if (!watch.has_come) record_signal(signal, context);
  handler(signal, info, context);
}

// The program's handler keeps its own mask, stack and flags, since the kernel gets them with ours.
void install_watch(int signal) {
  SignalWatch& watch = signal_watches[signal];
  if (!watch.is_wanted || watch.pauses > 0) return;
  const KernelAction found = KernelAction::of(signal);
  if (found.is_ignored() || found.handler == on_watched_signal) return;
  watch.action = found;
  watch.handler = found.handler;
  watch.is_installed = true;
  const KernelAction before_handler{on_watched_signal, found.flags | SA_SIGINFO, found.restorer, found.mask};
  (found.is_default() ? action_for_default : before_handler).install(signal);
}

void remove_watch(int signal, const SignalLock& lock) {
  SignalWatch& watch = signal_watches[signal];
  const KernelAction found = KernelAction::of(signal);
  const bool is_ours = found.handler == on_watched_signal;
  if (is_ours) watch.action.install(signal);
  if (!lock || !std::exchange(watch.is_installed, false) || is_ours) return;
  if (found.is_default() && (watch.action.flags & SA_RESETHAND) != 0) {
    KernelAction{nullptr, watch.action.flags, found.restorer, found.mask}.install(signal);
  } else if (!found.is_default()) {
    // It bypassed our wrappers, and may call our handler. If ours called it too, they would never end.
    watch.is_wanted = false;
  }
}

// This runs after the program's own exit handlers and destructors, in which many call MPI_Finalize.
[[gnu::destructor]] void on_process_exit() {
  record_ending(Ending::exited, 0);
  // Another thread is waiting for its record. The signal would have ended the process before this exit.
  if (own_writer() != nullptr && ending_signal != 0) take_default_action(ending_signal, nullptr, nullptr);
}

}  // namespace

void watch_exit(Writer& writer) {
  writer_of_process = &writer;
  recorded_process = getpid();
  pthread_atfork(nullptr, nullptr, [] {
    SignalLock::bind_to_process();
    stop_watching_signals();
    writer_of_process = nullptr;
    if (ProfileState* state = ProfileState::active.exchange(nullptr)) state->mutex.unlock();
  });
}

void watch_signals() {
  const std::optional<KernelAction> action = KernelAction::running(on_watched_signal);
  // The first process of a container does not even get a signal whose action is the default.
  if (!action || getpid() == 1) return;
  const SignalLock lock;
  action_for_default = *action;
  for (const int signal : kWatchedSignals) {
    signal_watches[signal].is_wanted = true;
    install_watch(signal);
  }
}

void stop_watching_signals() {
  const SignalLock lock;
  for (const int signal : kWatchedSignals) {
    if (!signal_watches[signal].is_wanted) continue;
    remove_watch(signal, lock);
    signal_watches[signal].is_wanted = false;
  }
}

SignalWatchPause::SignalWatchPause(int signal) {
  if (signal < 1 || signal >= std::ssize(signal_watches) || !signal_watches[signal].is_wanted) return;
  const SignalLock lock;
  remove_watch(signal, lock);
  if (!lock) return;
  ++signal_watches[signal].pauses;
  signal_ = signal;
}

SignalWatchPause::~SignalWatchPause() {
  if (signal_ == 0) return;
  const SignalLock lock;
  --signal_watches[signal_].pauses;
  install_watch(signal_);
}

void record_ending(Ending ending, int code) {
  if (Writer* writer = own_writer()) writer->write_now(ending, code);
}

}  // namespace carpool::runtime
