#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "runtime/engine/team.h"
#include "runtime/memory/user_call.h"
#include "runtime/mpi/host/mpi_network.h"
#include "runtime/mpi/requests/progress_queue.h"
#include "runtime/mpi/state/context.h"
#include "runtime/mpi/state/process.h"
#include "runtime/mpi/state/stall_report.h"

namespace carpool::runtime {

// What a set-up has made: a region, tags, and the tasks on them. It makes one call after another, in the same
// order on all ranks. So a persistent request, which ranks may start in any order, has one of its own.
class MpiTeam : NonMovable, public std::enable_shared_from_this<MpiTeam> {
 public:
  enum class Purpose : std::uint8_t { communicator, persistent_request };

  // Collective, and only inside a blocking call of the user's on `comm`.
  static TeamOrReason set_up(Process& process, std::shared_ptr<Context> context, LastingComm comm,
                             Purpose purpose);

  MpiTeam(Process& process, std::shared_ptr<Context> context, LastingComm comm, Purpose purpose);
  ~MpiTeam();

  Process& process() { return process_; }
  const TeamConfig& team_config() const { return team_config_; }
  const Context& context() const { return *context_; }
  MPI_Comm users_comm() const { return *comm_; }
  MpiNetwork& network() { return *network_; }
  Team& team() { return *team_; }
  const Meeting& meeting() const { return team_->meeting(); }
  ProgressQueue& queue() { return *queue_; }
  StallReport& stall_report() { return *stall_report_; }
  WaitOptions wait_options();

  // For the blocking call that is being made.
  Sides& sides() { return sides_; }
  // Gives its error code.
  int run_exchange(Operation operation, const Config& config);
  struct MeetingEnd {
    Signature signature;
    int error;
  };
  // `is_on_host` spares a second look at the buffers.
  MeetingEnd run_meeting(Operation operation, const Agenda& agenda, bool is_on_host);
  // Under --verify, once the MPI has made the same call.
  void verify_blocking_call(Operation operation) {
    if (const std::unique_ptr<PackedCopy> ours = std::move(result_)) verify(operation, sides_, *ours);
  }

  // Carpool's own collectives. The MPI's would change how it makes the program's later ones.
  void reduce_over_ranks(std::span<std::int64_t> numbers, MPI_Op operation);
  bool is_true_on_any_rank(bool own);

  bool saw_gpu_runtime() const { return saw_gpu_runtime_; }
  // For calls that do not block, which can neither ask the other ranks nor have the MPI copy.
  bool is_barred_by_gpus() const { return is_automatic_ ? saw_gpu_runtime_ : lacks_gpu_driver_; }
  // Under `auto`, buffers that may be a device's are the MPI's.
  bool leaves_to_mpi(const Sides& sides) {
    return is_automatic_ && may_see_devices(sides) && is_on_device(sides);
  }

  // Starts a call's use of the user's memory.
  void open(std::optional<UserCall>& user, const Sides& sides, const Config& config, Form form);
  // Counts a call that has ended, and gives its error code.
  int conclude(Operation operation, const CollectiveArgs& call);
  // Holds our result against the one that the MPI has left in the user's memory.
  void verify(Operation operation, const Sides& sides, const PackedCopy& ours);

  // After a task has failed half-way, its state is stale and the MPI may still write into its memory.
  // So that is never used or freed again, and later calls fail.
  void abandon();
  bool is_abandoned() const { return is_abandoned_.load(std::memory_order_relaxed); }

 private:
  Reason agree();
  bool may_see_devices(const Sides& sides) { return !sides.are_surely_on_host() && process_.gpus().look(); }
  bool is_on_device(const Sides& sides) const;
  Config fitted(const Config& config) const {
    return saw_gpu_runtime_ && !is_automatic_ ? fitted_to_gpus(config) : config;
  }
  Config fitted_to_gpus(Config config) const;
  std::optional<DeviceAccess> device_access(const Sides& sides, std::size_t node_limit, Form form);
  template <typename Start>
  void run(const Start& start);
  void run_own_meeting(const Agenda& agenda, CollectiveArgs& call);

  Process& process_;
  std::shared_ptr<Context> context_;
  LastingComm comm_;
  Purpose purpose_;
  std::size_t earlier_teams_;
  Tags::Range tags_;
  bool is_automatic_;
  bool is_verified_;
  bool saw_gpu_runtime_ = false;
  bool lacks_gpu_driver_ = false;
  TeamConfig team_config_;
  std::optional<MpiNetwork> network_;
  std::optional<Team> team_;
  std::optional<ProgressQueue> queue_;
  std::optional<StallReport> stall_report_;
  Sides sides_;
  std::unique_ptr<PackedCopy> result_;
  std::atomic<bool> is_abandoned_ = false;
  std::shared_ptr<MpiTeam> immortal_;
};

}  // namespace carpool::runtime
