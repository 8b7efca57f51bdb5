#include "runtime/resident/signal_watch.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <utility>

namespace carpool::runtime {
namespace {

constexpr std::array kWatchedSignals{SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL,
                                     SIGTERM, SIGINT,  SIGHUP, SIGXCPU};

struct SignalWatch {
  std::atomic<bool> is_wanted = false;
  std::atomic<SignalHandler> handler = nullptr;  // The program's. Null for the default action.
  // These are under the SignalLock.
  KernelAction action;  // The program's.
  bool is_installed = false;
  int pauses = 0;
};

constinit std::array<SignalWatch, 32> signal_watches{};
KernelAction action_for_default;
SignalObserver signal_observer{};

void on_watched_signal(int signal, siginfo_t* info, void* context) {
  const SignalHandler handler = signal_watches[signal].handler;
  if (handler == nullptr) return signal_observer.in_place_of_default(signal, info, context);
  signal_observer.before_handler(signal, context);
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

}  // namespace

void watch_signals(const SignalObserver& observer) {
  const std::optional<KernelAction> action = KernelAction::running(on_watched_signal);
  // The first process of a container does not even get a signal whose action is the default.
  if (!action || getpid() == 1) return;
  const SignalLock lock;
  signal_observer = observer;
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

}  // namespace carpool::runtime
