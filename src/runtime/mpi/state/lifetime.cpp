#include "runtime/mpi/state/lifetime.h"

#include <atomic>

#include "common/sys/mpi_library.h"
#include "runtime/mpi/datatypes/type_contents.h"
#include "runtime/mpi/host/reductions.h"
#include "runtime/mpi/state/comm_slot.h"
#include "runtime/mpi/state/verification.h"

namespace carpool::runtime {
namespace {

std::atomic<bool> has_sessions = false;

int close_process(bool is_worlds_end) {
  return if_successful(MPI_SUCCESS, [is_worlds_end] {
    Process* process = Process::running();
    if (process == nullptr) return;
    if (is_worlds_end) {
      // The program may have freed a request without waiting, and its call needs the private communicator.
      const std::shared_ptr<Context> context = process->contexts().of(mpi().comm_world);
      ProgressQueue::finish_those_of(context.get());
      if (context) conclude_verification(*process, *context);
      process->contexts().close_world();
    }
    process->close();
  });
}

// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first. Ours is the oldest, so it
// outlives the collectives in the user's own callbacks, and no other tool can bypass it.
void close_at_finalize() {
  const auto close = [](MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*extra*/) {
    return close_process(true);
  };
  check(mpi().Comm_set_attr(mpi().comm_self, make_comm_key(never_copy<MPI_Comm>, close).get(), nullptr));
}

// A nonblocking call cannot set up, so a communicator that may get one is set up at once.
void adopt(Process& process, MPI_Comm comm, bool is_likely_to_last) {
  CommSlot::attach(process, comm);
  if (process.settings().policy == Policy::never) return;
  const int topology = query<int>(mpi().Topo_test, comm);
  const bool is_graph = topology == MPI_GRAPH || topology == MPI_DIST_GRAPH;
  const bool is_always = process.settings().policy == Policy::always;
  if (!is_graph && !is_always && !is_likely_to_last) return;
  Communicator& communicator = *CommSlot::state_of(process, comm);
  if (communicator.permanent_reason() != Reason::none) return;
  if (is_graph) communicator.agree_on_graph();
  if (is_always || (is_likely_to_last && communicator.expects_nonblocking_calls()))
    communicator.set_up_at_once();
}

int after_window_change(int result, int change) {
  if (Process* process = Process::running(); process != nullptr && result == MPI_SUCCESS)
    process->count_reasons_to_poll(change);
  return result;
}

}  // namespace

int after_init(int result) {
  static std::atomic<bool> has_started = false;
  return if_successful(result, [] {
    if (!MpiLibrary::find() || query<int>(mpi().Initialized) == 0 || has_started.exchange(true)) return;
    const bool was_spawned = query<MPI_Comm>(mpi().Comm_get_parent) != mpi().comm_null;
    Process& process = Process::open(query<int>(mpi().Comm_rank, mpi().comm_world),
                                     query<int>(mpi().Comm_size, mpi().comm_world), was_spawned);
    // A session has a thread level of its own.
    calls_may_overlap = has_sessions || query<int>(mpi().Query_thread) == MPI_THREAD_MULTIPLE;
    close_at_finalize();
    process.contexts().create_for_world();
    CommSlot::attach(process, mpi().comm_self);
    adopt(process, mpi().comm_world, true);
  });
}

int after_comm_made(int result, MPI_Comm parent, const MPI_Comm* comm, bool is_collective_over_parent) {
  if (result != MPI_SUCCESS) return result;
  const int error = if_successful(result, [=] {
    Process* process = Process::running();
    if (process == nullptr || comm == nullptr) return;
    const bool is_counted = is_collective_over_parent && process->settings().policy == Policy::automatic;
    Communicator* maker = is_counted ? CommSlot::state_of(*process, parent) : nullptr;
    const bool is_likely_to_last = maker != nullptr && maker->wants_next_child_set_up();
    if (*comm == mpi().comm_null) return;
    process->contexts().pass_on(parent, *comm);
    adopt(*process, *comm, is_likely_to_last);
  });
  return invoke_errhandler(error, parent);
}

int free_comm(int (*next)(MPI_Comm*), MPI_Comm* comm) {
  Process* process = Process::running();
  if (process == nullptr || comm == nullptr) return next(comm);
  for (MPI_Comm refused : {mpi().comm_null, mpi().comm_world, mpi().comm_self, MPI_Comm{}}) {
    if (*comm == refused) return next(comm);
  }
  bool is_put_off = false;
  if_successful(MPI_SUCCESS, [&] {
    CommSlot::close(*process, *comm);
    is_put_off = calls_may_overlap && process->handles_in_use().free_comm_later(next, *comm);
  });
  if (!is_put_off) return next(comm);
  *comm = mpi().comm_null;
  return MPI_SUCCESS;
}

int free_type(int (*next)(MPI_Datatype*), MPI_Datatype* type) {
  Process* process = Process::running();
  if (process == nullptr || type == nullptr || !process->handles_in_use().may_hold_types_or_operations() ||
      *type == mpi().datatype_null)
    return next(type);
  bool is_put_off = false;
  if_successful(MPI_SUCCESS, [&] {
    is_put_off =
        !TypeContents::is_predefined(*type) && process->handles_in_use().free_type_later(next, *type);
  });
  if (!is_put_off) return next(type);
  *type = mpi().datatype_null;
  return MPI_SUCCESS;
}

int free_op(int (*next)(MPI_Op*), MPI_Op* operation) {
  Process* process = Process::running();
  if (process == nullptr || operation == nullptr || !process->handles_in_use().may_hold_types_or_operations())
    return next(operation);
  bool is_put_off = false;
  if_successful(MPI_SUCCESS, [&] {
    is_put_off = kind_of(*operation, mpi().byte).arithmetic == ReductionKind::users &&
                 process->handles_in_use().free_operation_later(next, *operation);
  });
  if (!is_put_off) return next(operation);
  *operation = mpi().op_null;
  return MPI_SUCCESS;
}

int after_window_made(int result) { return after_window_change(result, 1); }
int after_window_freed(int result) { return after_window_change(result, -1); }

#ifdef CARPOOL_HAS_SESSIONS
int after_session_init(int result, const MPI_Session* session) {
  return if_successful(result, [session] {
    has_sessions = true;
    calls_may_overlap = true;
    const OwnedGroup world(query<MPI_Group>(mpi().Group_from_session_pset, *session, "mpi://WORLD"));
    Process::open(query<int>(mpi().Group_rank, world.get()), query<int>(mpi().Group_size, world.get()),
                  false);
  });
}

int after_comm_from_group(int result, const MPI_Comm* comm) {
  return if_successful(result, [comm] {
    Process* process = Process::running();
    if (process == nullptr || *comm == mpi().comm_null) return;
    process->contexts().create_for(*comm);
    adopt(*process, *comm, true);
  });
}

int finalize_session(MPI_Session* session) {
  close_process(false);
  return mpi().Session_finalize(session);
}
#endif

}  // namespace carpool::runtime
