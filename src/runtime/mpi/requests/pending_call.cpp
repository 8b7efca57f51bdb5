#include "runtime/mpi/requests/pending_call.h"

#include "runtime/mpi/host/progress_hook.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {

void PendingCall::keep_types(std::size_t bundle_limit) {
  const auto may_travel_directly = [&] {
    const TeamConfig& team_config = team_->team_config();
    const std::size_t largest = std::max(sides_.receive.largest_block(), sides_.send.largest_block());
    return team_->saw_gpu_runtime() ||
           (team_config.layout->nodes() > 1 &&
            largest > std::min(bundle_limit, team_config.schedule.plan.block_limit));
  };
  const bool with_handles = !sides_.in_place && (!team_ || may_travel_directly());
  sides_.send.keep_types(with_handles);
  sides_.receive.keep_types(with_handles);
}

MPI_Request PendingCall::start(const Config& config, const StartTwin& start_twin) {
  team_->open(user_, sides_, config, form_of(operation_));
  if (team_->process().settings().verify) twin_ = (start_twin_ = start_twin)();
  const auto do_nothing = [](auto... /*arguments*/) { return MPI_SUCCESS; };
  MPI_Grequest_free_function* const on_free = do_nothing;
  MPI_Grequest_cancel_function* const on_cancel = do_nothing;
  const auto request = query<MPI_Request>(mpi().Grequest_start, give_status, on_free, on_cancel, this);
  request_ = request;
  has_ended_.store(false, std::memory_order_relaxed);
  team_->queue().add(shared_from_this());
  return request;
}

void PendingCall::wait() { team_->queue().finish(*this); }

bool PendingCall::try_to_verify() {
  if (!twin_) return true;
  if (ProgressHook::forbids_progress() && !ProgressHook::has_ended(*twin_)) return false;
  int has_ended = 0;
  check(mpi().Test(&*twin_, &has_ended, MPI_STATUS_IGNORE));
  if (has_ended == 0) return false;
  twin_.reset();
  team_->verify(operation_, sides_, *user_->take_result());
  return true;
}

// Once the request is complete, another thread may start this call again.
void PendingCall::end(int error) {
  error_ = error;
  const MPI_Request request = request_;
  has_ended_.store(true, std::memory_order_release);
  mpi().Grequest_complete(request);
}

int PendingCall::give_status(void* call, MPI_Status* status) {
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  mpi().Status_set_cancelled(status, 0);
  mpi().Status_set_elements(status, mpi().byte, 0);
  // The MPI raises this on its fallback handler, which is right only if the call's own is gone.
  auto& self = *static_cast<PendingCall*>(call);
  return self.comm() == mpi().comm_null ? self.error_ : MPI_SUCCESS;
}

}  // namespace carpool::runtime
