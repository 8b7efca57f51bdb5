#include "runtime/mpi/requests/completion.h"

namespace carpool::runtime {

int raise_failures(std::span<const ProxyRequests::Failure> failures, int result, const Statuses& statuses) {
  const bool has_statuses = statuses.count != nullptr && statuses.all != MPI_STATUSES_IGNORE;
  for (int place = 0; has_statuses && place < *statuses.count; ++place) {
    int& error = statuses.all[place].MPI_ERROR;
    // The MPI has filled these in only if one of its own requests has failed.
    if (result == MPI_SUCCESS) error = MPI_SUCCESS;
    for (const ProxyRequests::Failure& failure : failures) {
      if (failure.index == (statuses.indices != nullptr ? statuses.indices[place] : place))
        error = failure.error;
    }
  }
  if (result != MPI_SUCCESS) return result;
  mpi().Comm_call_errhandler(failures.front().comm, failures.front().error);
  return statuses.count != nullptr ? MPI_ERR_IN_STATUS : failures.front().error;
}

}  // namespace carpool::runtime
