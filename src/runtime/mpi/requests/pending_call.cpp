#include "runtime/mpi/requests/pending_call.h"

#include "runtime/mpi/host/progress_hook.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {

Reason PendingCall::run_on(const TeamOrReason& team, const OrderRequest* order) {
  if (const Reason* reason = std::get_if<Reason>(&team)) return *reason;
  team_ = std::get<std::shared_ptr<MpiTeam>>(team);
  if (order != nullptr) args.reduction_plan = order->plan;
  return Reason::none;
}

// The MPI's handles are needed for direct messages and for opaque types.
void PendingCall::keep_types(std::size_t bundle_limit) {
  const auto may_travel_directly = [&] {
    const TeamConfig& config = team_->config();
    const std::size_t largest = std::max(receive.list.largest_block(), send.list.largest_block());
    return team_->saw_gpu_runtime() ||
           (config.layout->nodes() > 1 && largest > std::min(bundle_limit, config.schedule.plan.block_limit));
  };
  const bool has_messages =
      args.algorithm->is_hierarchical() || (!args.in_place && (!team_ || may_travel_directly()));
  for (BlockList* list : {&send.list, &receive.list}) {
    list->keep_types([&](TypeHandle given) {
      if ((!has_messages && !list->is_opaque()) || TypeContents::is_predefined(type_of(given))) return given;
      // The old type of a wrapper is the same type, laid out alike. MPI_Type_dup would fire the user's
      // attribute callbacks.
      const OwnedType wrapper(query<MPI_Datatype>(mpi().Type_contiguous, 1, type_of(given)));
      MPI_Datatype kept = kept_types_.emplace_back(wrapper.get()).old_type(0);
      check(mpi().Type_commit(&kept));
      return handle_of(kept);
    });
  }
}

MPI_Request PendingCall::start(const Config& config, const StartReference& start_reference) {
  team_->open(*this, config);
  if (team_->is_verified()) reference_ = (start_reference_ = start_reference)();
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
  if (!reference_) return true;
  if (ProgressHook::forbids_progress() && !ProgressHook::has_ended(*reference_)) return false;
  int has_ended = 0;
  check(mpi().Test(&*reference_, &has_ended, MPI_STATUS_IGNORE));
  if (has_ended == 0) return false;
  reference_.reset();
  team_->verify(*this);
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
