#include "runtime/profiler/books.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace carpool::runtime {

void Books::on_thread_end(void* books) {
  const BooksLock lock(*static_cast<Books*>(books));
  std::exchange(caller_of_thread, nullptr)->leave();
}

Caller& Books::add_caller() {
  static const pthread_key_t thread_end = [] {
    pthread_key_t key{};
    pthread_key_create(&key, on_thread_end);
    return key;
  }();
  pthread_setspecific(thread_end, this);
  const BooksLock lock(*this);
  const auto unused =
      std::find_if(callers.begin(), callers.end(), [](const Caller& c) { return c.thread() == 0; });
  Caller& caller = unused != callers.end() ? *unused : callers.emplace_back();
  // Each of these takes a descriptor from the program.
  constexpr std::size_t kMostWithQueueClock = 16;
  caller.join(RunClock::now(), callers.size() <= kMostWithQueueClock);
  return *(caller_of_thread = &caller);
}

BooksLock::~BooksLock() {
  books_.mutex.unlock();
  is_held.store(false, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (deferred_signal.load(std::memory_order_relaxed) != 0) [[unlikely]]
    std::raise(deferred_signal.exchange(0));
}

bool BooksLock::defers(int signal) {
  if (is_held) deferred_signal = signal;
  return is_held;
}

}  // namespace carpool::runtime
