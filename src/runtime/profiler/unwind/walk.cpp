#include "runtime/profiler/unwind/walk.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace carpool::runtime {

OwnStack OwnStack::with_bounds() {
  OwnStack stack;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  void* low = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  // With no limit on the stack, the range reaches down to the heap, which may grow into it.
  constexpr std::size_t kSurelyStack = std::size_t{1} << 30U;
  stack.bytes_ = bytes < kSurelyStack ? bytes : kSurelyStack;
  stack.low_ = reinterpret_cast<std::uintptr_t>(low) + bytes - stack.bytes_;
  return stack;
}

// The kernel copies a signal mask in before it looks at `how`, so a bad `how` tests the address and no more.
bool OwnStack::probe(std::uintptr_t address) {
  constexpr std::uintptr_t kSmallestPage = 4096;
  const std::uintptr_t page = address / kSmallestPage;
  if (page == 0) return false;
  if (page == probed_page_) return true;
  const int old_errno = errno;
  const bool is_readable =
      syscall(SYS_rt_sigprocmask, ~0, address, nullptr, sizeof address) != 0 && errno == EINVAL;
  errno = old_errno;
  if (is_readable) probed_page_ = page;
  return is_readable;
}

}  // namespace carpool::runtime
