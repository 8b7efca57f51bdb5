// Signal actions as the kernel has them. The C library's functions would change the flags and refuse its own
// signals, and other libraries, such as UCX, interpose them.
#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

#include "common/non_movable.h"

#pragma GCC visibility push(default)
namespace carpool::runtime {

// Elsewhere Carpool installs no handler and walks no stack.
#if defined(__GLIBC__) && (defined(__x86_64__) || defined(__aarch64__))
constexpr bool kKnowsProcessor = true;
#else
constexpr bool kKnowsProcessor = false;
#endif

// glibc keeps this signal for setuid in threaded programs (see nptl(7)). It lets no program handle, ignore,
// block or wait for it, and its own handler does nothing on one that comes from a timer.
constexpr int kReservedSignal = 33;

using SignalHandler = void (*)(int, siginfo_t*, void*);

struct KernelAction {
  static KernelAction of(int signal);
  // One that blocks all signals and runs on the alternate stack. Nothing on an unknown processor, or before
  // the process has started its first thread.
  static std::optional<KernelAction> running(SignalHandler own_handler);

  void install(int signal) const;
  bool is_default() const { return handler == nullptr; }
  bool is_ignored() const { return reinterpret_cast<std::uintptr_t>(handler) == 1; }

  SignalHandler handler = nullptr;
  std::uint64_t flags = 0;
  void (*restorer)() = nullptr;
  std::uint64_t mask = 0;
};

// Gives the old mask of the calling thread. Bit 0 is signal 1.
std::uint64_t exchange_signal_mask(std::uint64_t mask);

// Guards what Carpool knows of actions and signal stacks. It blocks all signals meanwhile, so a handler may
// take it too. It keeps errno.
class SignalLock : NonMovable {
 public:
  // Before the first use, and in the child of a fork.
  static void bind_to_process();

  SignalLock();
  ~SignalLock();

  // False in the child of a vfork or a raw clone, which must leave its parent's memory as it is.
  explicit operator bool() const { return is_held_; }

 private:
  int old_errno_;
  std::uint64_t old_mask_;
  bool is_held_;
};

}  // namespace carpool::runtime
#pragma GCC visibility pop
