#include "common/sys/loaded_modules.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace carpool {
namespace {

// Counts, since a child cannot unlock a reader-writer lock of its parent's.
std::atomic<int> visitors = 0;
std::atomic<int> forks_under_way = 0;
constexpr std::chrono::microseconds kPause(50);

void before_fork() {
  // A thread that forks in a signal handler may be the visitor itself.
  constexpr int kMostPauses = 20'000;
  ++forks_under_way;
  for (int pauses = 0; visitors > 0 && pauses < kMostPauses; ++pauses) std::this_thread::sleep_for(kPause);
}

}  // namespace

void for_each_module(const std::function<bool(const dl_phdr_info&)>& visit) {
  static std::once_flag knows_of_forks;
  std::call_once(knows_of_forks, [] {
    pthread_atfork(
        before_fork, [] { --forks_under_way; }, [] { forks_under_way = visitors = 0; });
  });
  for (++visitors; forks_under_way > 0; ++visitors) {
    --visitors;
    std::this_thread::sleep_for(kPause);
  }
  struct Visit {
    const std::function<bool(const dl_phdr_info&)>& function;
    ~Visit() { --visitors; }
  } own{visit};
  dl_iterate_phdr([](dl_phdr_info* module, std::size_t /*size*/,
                     void* data) { return static_cast<Visit*>(data)->function(*module) ? 0 : 1; },
                  &own);
}

}  // namespace carpool
