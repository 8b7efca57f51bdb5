// Has the MPI call a function of ours whenever it makes progress, whichever call of the user's it is in.
// Open MPI has opal_progress_register for that, and MPICH from 4.3 has MPIX_Async_start.
#pragma once

#include <atomic>

#include "runtime/mpi/host/real_mpi.h"
#include "runtime/resident/thread_storage.h"

namespace carpool::runtime {

class ProgressHook {
 public:
  struct Work {
    bool (*is_pending)();
    bool (*advance)();  // True if anything moved. It must not throw, and is never entered from itself.
  };

  static bool exists();

  // Both while the MPI runs.
  static void install(const Work& work);
  static void remove();
  // For a forked child, which must not call the MPI to remove it.
  static void silence();

  // After work has become pending.
  static void arm();

  // MPICH's hook must not make progress again. There, only a request that is known to have ended may be
  // tested.
  static bool forbids_progress() { return !kIsOpenMpi && is_inside(); }
  static bool has_ended(MPI_Request request);

 private:
  static int on_open_mpi_progress();
  static int on_mpich_progress(void* thing);
  static bool run();
  static bool& is_inside() { return per_thread<bool, ThreadSlot::is_in_progress_hook>(); }

  static inline Work work{};
  static inline std::atomic<bool> is_armed = false;
};

}  // namespace carpool::runtime
