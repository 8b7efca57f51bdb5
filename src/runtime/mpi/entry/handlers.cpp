#include "runtime/mpi/entry/handlers.h"

#include "runtime/mpi/entry/libc_exports.h"
#include "runtime/mpi/entry/targets.h"
#include "runtime/mpi/profile/recording.h"
#include "runtime/mpi/state/process.h"
#include "runtime/profiler/endings.h"

namespace carpool::runtime {

int start_after_init(int result) {
  return if_successful(after_init(result), [] {
    if (Process::running() != nullptr && query<int>(mpi().Initialized) != 0)
      start_recording(mpi().comm_world, kExportNames, intercepts_libc());
  });
}

int abort_job(MPI_Comm comm, int code) {
  record_ending(Ending::aborted, code);
  return mpi().Abort(comm, code);
}

int free_window(MPI_Win* window) { return after_window_freed(mpi().Win_free(window)); }

#ifdef CARPOOL_HAS_SESSIONS
int session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session* session) {
  note_process_before_mpi();
  return after_session_init(mpi().Session_init(info, handler, session), session);
}

int comm_create_from_group(MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler,
                           MPI_Comm* comm) {
  return if_successful(
      after_comm_from_group(mpi().Comm_create_from_group(group, tag, info, handler, comm), comm),
      [comm] { start_recording(*comm, kExportNames, intercepts_libc()); });
}

int session_finalize(MPI_Session* session) {
  if (Process* process = Process::running(); process != nullptr && process->is_about_to_close())
    finish_recording();
  return finalize_session(session);
}
#endif

}  // namespace carpool::runtime
