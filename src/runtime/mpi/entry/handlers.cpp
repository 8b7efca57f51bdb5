#include "runtime/mpi/entry/handlers.h"

#include "runtime/front/services.h"
#include "runtime/mpi/entry/targets.h"
#include "runtime/mpi/profile/recording.h"
#include "runtime/mpi/state/process.h"
#include "runtime/profiler/endings.h"
#include "runtime/profiler/start.h"

namespace carpool::runtime {
namespace {

// Collective, once `comm` has a new context. The first such communicator with all the job's ranks starts it.
void record_if_wanted(MPI_Comm comm) {
  static std::atomic<bool> has_started = false;
  Process* process = Process::running();
  if (process == nullptr || process->settings().profile.empty() || comm == mpi().comm_null) return;
  const std::shared_ptr<Context> context = process->contexts().of(comm);
  const bool is_whole_job = query<int>(mpi().Comm_size, comm) == process->world_size();
  if (!context || !context->all_record() || !is_whole_job || has_started.exchange(true)) return;
  start_recording(comm, context->private_comm(), process->settings(), process->stats(), process->node_key(),
                  kExportNames, intercepts_libc());
}

}  // namespace

int start_after_init(int result) {
  return if_successful(after_init(result), [] {
    if (Process::running() != nullptr && query<int>(mpi().Initialized) != 0)
      record_if_wanted(mpi().comm_world);
  });
}

int abort_job(MPI_Comm comm, int code) {
  record_ending(Ending::aborted, code);
  return mpi().Abort(comm, code);
}

int free_window(MPI_Win* window) { return after_window_freed(mpi().Win_free(window)); }

#ifdef CARPOOL_HAS_SESSIONS
int session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session* session) {
  snapshot_process_before_mpi();
  return after_session_init(mpi().Session_init(info, handler, session), session);
}

int comm_create_from_group(MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler handler,
                           MPI_Comm* comm) {
  return if_successful(
      after_comm_from_group(mpi().Comm_create_from_group(group, tag, info, handler, comm), comm),
      [comm] { record_if_wanted(*comm); });
}

int session_finalize(MPI_Session* session) {
  if (Process* process = Process::running(); process != nullptr && process->is_about_to_close())
    finish_recording();
  return finalize_session(session);
}
#endif

}  // namespace carpool::runtime
