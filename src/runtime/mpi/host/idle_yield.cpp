#include "runtime/mpi/host/idle_yield.h"

#include <utility>

#include "common/sys/mpi_library.h"
#include "runtime/mpi/host/real_mpi.h"
#include "runtime/resident/thread_storage.h"

namespace carpool::runtime {
namespace {

OversubscriptionDetector* watched_cores = nullptr;
bool* yields_when_idle = nullptr;

// Open MPI calls this in every eighth poll.
int watch_cores() {
  // A sample takes about a microsecond, and so many polls take some hundred.
  constexpr unsigned kCallsForEachSample = 512;
  auto& calls = per_thread<unsigned, ThreadSlot::idle_polls>();
  if (++calls % kCallsForEachSample != 0 || watched_cores == nullptr) return 0;
  watched_cores->sample();
  std::atomic_ref(*yields_when_idle).store(watched_cores->shared(), std::memory_order_relaxed);
  return 0;
}

void call_with_watcher(const char* name) {
  check(reinterpret_cast<int (*)(int (*)())>(MpiLibrary::find()->function(name))(watch_cores));
}

}  // namespace

void yield_on_shared_cores(OversubscriptionDetector& cores) {
  auto* flag = kIsOpenMpi ? static_cast<bool*>(MpiLibrary::find()->variable("opal_progress_yield_when_idle"))
                          : nullptr;
  if (flag == nullptr || *flag) return;
  watched_cores = &cores;
  yields_when_idle = flag;
  call_with_watcher("opal_progress_register_lp");
}

void stop_yielding_on_shared_cores() {
  if (yields_when_idle == nullptr) return;
  call_with_watcher("opal_progress_unregister");
  *std::exchange(yields_when_idle, nullptr) = false;
}

}  // namespace carpool::runtime
