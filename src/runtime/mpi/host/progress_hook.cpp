#include "runtime/mpi/host/progress_hook.h"

#include "common/sys/mpi_library.h"

namespace carpool::runtime {
namespace {

// Found by name, so that a build for an MPICH without a hook uses that of a later one.
struct HookFunctions {
  int (*opal_register)(int (*callback)()) = nullptr;
  int (*opal_unregister)(int (*callback)()) = nullptr;
  int (*async_start)(int (*poll)(void*), void* state, int stream) = nullptr;
  int (*request_is_complete)(MPI_Request) = nullptr;
};

constexpr int kNullStream = 0x3c000000;
constexpr int kAsyncPending = 0;
constexpr int kAsyncDone = 1;
#if defined(MPIX_STREAM_NULL) && !defined(MPI_ABI_VERSION)
static_assert(MPIX_STREAM_NULL == kNullStream);
#endif

const HookFunctions& hook_functions() {
  static const HookFunctions functions = [] {
    HookFunctions found;
    const auto find = [library = MpiLibrary::find()]<typename Function>(Function& function,
                                                                        const char* name) {
      if (library) function = reinterpret_cast<Function>(library->function(name));
    };
    find(found.opal_register, "opal_progress_register");
    find(found.opal_unregister, "opal_progress_unregister");
    // The standard ABI would have another null stream.
    if (kIsStandardAbi) return found;
    find(found.async_start, "PMPIX_Async_start");
    find(found.request_is_complete, "PMPIX_Request_is_complete");
    return found;
  }();
  return functions;
}

}  // namespace

bool ProgressHook::exists() {
  const HookFunctions& functions = hook_functions();
  return kIsOpenMpi ? functions.opal_register != nullptr && functions.opal_unregister != nullptr
                    : functions.async_start != nullptr && functions.request_is_complete != nullptr;
}

// Open MPI's list of callbacks cannot safely grow while other threads poll, so ours joins it at the start.
void ProgressHook::install(const Work& new_work) {
  work = new_work;
  if (kIsOpenMpi && exists() && hook_functions().opal_register(on_open_mpi_progress) != 0)
    throw MpiError(MPI_ERR_INTERN);
}

void ProgressHook::remove() {
  if (kIsOpenMpi && exists()) hook_functions().opal_unregister(on_open_mpi_progress);
}

void ProgressHook::silence() {
  work.is_pending = [] { return false; };
}

void ProgressHook::arm() {
  if (!kIsOpenMpi && !is_armed.exchange(true))
    check(hook_functions().async_start(on_mpich_progress, nullptr, kNullStream));
}

bool ProgressHook::has_ended(MPI_Request request) {
  return hook_functions().request_is_complete(request) != 0;
}

bool ProgressHook::run() {
  if (!work.is_pending() || is_inside()) return false;
  is_inside() = true;
  const bool moved = work.advance();
  is_inside() = false;
  return moved;
}

int ProgressHook::on_open_mpi_progress() { return run() ? 1 : 0; }

// MPI_Finalize waits for MPICH's hooks to end, so ours ends whenever it is idle.
int ProgressHook::on_mpich_progress(void* /*thing*/) {
  run();
  if (work.is_pending()) return kAsyncPending;
  is_armed = false;
  return work.is_pending() && !is_armed.exchange(true) ? kAsyncPending : kAsyncDone;
}

}  // namespace carpool::runtime
