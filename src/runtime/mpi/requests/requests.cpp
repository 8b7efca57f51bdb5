#include "runtime/mpi/requests/requests.h"

#include "common/sys/mpi_library.h"

namespace carpool::runtime {
namespace {

// The Fortran bindings of Open MPI 5 take an unfinished request of these calls for one of its own
// collectives, and write past the end of a generalized one (ompi/mpi/fortran/mpif-h/ialltoallw_f.c).
bool needs_placeholder(Operation operation) { return is_open_mpi_5() && has_arrays_of_counts(operation); }

}  // namespace

bool is_open_mpi_5() {
  static const bool is_it = kIsOpenMpi && MpiLibrary::find()->function("PMPI_Session_init") != nullptr;
  return is_it;
}

MPI_Request OwnRequests::start(std::shared_ptr<PendingCall> call, const Config& config, MPI_Comm private_comm,
                               const PendingCall::StartReference& start_reference) {
  MPI_Request handle = mpi().request_null;
  if (needs_placeholder(call->operation))
    handle = query<MPI_Request>(mpi().Recv_init, nullptr, 0, mpi().byte, MPI_PROC_NULL, 0, private_comm);
  const MPI_Request proxy = call->start(config, start_reference);
  if (handle == mpi().request_null) handle = proxy;
  running_.with([&](auto& all) { all.insert_or_assign(handle, Running{proxy, std::move(call)}); });
  return handle;
}

void OwnRequests::add(MPI_Request handle, Persistent request) {
  persistent_.with([&](auto& all) { all.insert_or_assign(handle, std::move(request)); });
}

std::optional<MPI_Request> OwnRequests::start(MPI_Request handle) {
  // Only the thread that has the handle can remove the entry, and others do not move it.
  const Persistent* request = persistent_.with([handle](auto& all) {
    const auto found = all.find(handle);
    return found != all.end() ? &found->second : nullptr;
  });
  if (request == nullptr || (request->call && is_revoked(request->call->comm()))) return handle;
  // The MPI refuses a second start of this, as it would of its own.
  const auto proxy = !has_running() ? std::nullopt : running_.with([&](auto& all) {
    const auto found = all.find(handle);
    const bool is_running = found != all.end() && found->second.call == request->call;
    return is_running ? std::optional(found->second.proxy) : std::nullopt;
  });
  if (proxy) return proxy;

  const Choice choice =
      request->tuning ? request->tuning->next_start(request->entry) : Choice{request->permanent_reason};
  if (choice.reason_to_pass != Reason::none) {
    request->stats->passed_through(request->operation, choice.reason_to_pass);
    return handle;
  }
  const auto start_reference = [handle] {
    MPI_Request reference = handle;
    check(mpi().Start(&reference));
    return reference;
  };
  Running running{request->call->start(*choice.config, start_reference), request->call};
  running_.with([&](auto& all) { all.insert_or_assign(handle, std::move(running)); });
  return std::nullopt;
}

void OwnRequests::forget(MPI_Request handle) {
  if (std::optional<Running> running = running_.take(handle); running && running->proxy != handle)
    mpi().Request_free(&running->proxy);
  if (const std::optional<Persistent> request = persistent_.take(handle); request && request->tuning)
    request->tuning->withdraw(request->entry);
}

MPI_Comm OwnRequests::comm_of(std::span<const MPI_Request> handles) {
  MPI_Comm comm = mpi().comm_null;
  const auto search = [&](auto& all) {
    for (MPI_Request handle : handles) {
      const auto found = all.find(handle);
      if (found != all.end() && found->second.call) comm = found->second.call->comm();
    }
  };
  running_.with(search);
  persistent_.with(search);
  return comm != mpi().comm_null ? comm : mpi().comm_self;
}

void OwnRequests::clear() {
  const auto take_all = [](auto& all) { return std::exchange(all, {}); };
  running_.with(take_all);
  persistent_.with(take_all);
}

ProxyRequests::ProxyRequests(OwnRequests& requests, std::span<MPI_Request> array)
    : requests_(requests), first_(array.data()) {
  requests.running_.with([&](auto& all) {
    for (MPI_Request& place : array) {
      const auto found = all.find(place);
      is_mixed_ |= found == all.end() && place != mpi().request_null;
      if (found != all.end()) swaps_.push_back({&place, place, found->second});
    }
  });
  for (const Swap& swap : swaps_) *swap.place = swap.running.proxy;
}

void ProxyRequests::wait_unless_mixed() const {
  for (const Swap& swap : swaps_) {
    if (!is_mixed_ && !swap.running.call->has_ended()) swap.running.call->wait();
  }
}

std::vector<ProxyRequests::Failure> ProxyRequests::take_failures() const {
  std::vector<Failure> failures;
  for (const Swap& swap : swaps_) {
    PendingCall& call = *swap.running.call;
    if (*swap.place != mpi().request_null || call.comm() == mpi().comm_null) continue;
    if (const int error = call.take_error(); error != MPI_SUCCESS)
      failures.push_back({static_cast<int>(swap.place - first_), error, call.comm()});
  }
  return failures;
}

ProxyRequests::~ProxyRequests() {
  for (Swap& swap : swaps_) {
    if (*swap.place != mpi().request_null) {
      *swap.place = swap.handle;
      continue;
    }
    // Another thread may have got the same handle already, for a new call.
    requests_.running_.with([&swap](auto& all) {
      const auto found = all.find(swap.handle);
      if (found != all.end() && found->second.call == swap.running.call) all.erase(found);
    });
    if (swap.running.is_persistent()) {
      *swap.place = swap.handle;
    } else if (swap.handle != swap.running.proxy) {
      mpi().Request_free(&swap.handle);
    }
  }
}

}  // namespace carpool::runtime
