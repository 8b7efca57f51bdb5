#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <variant>

#include "common/reason.h"
#include "runtime/mpi/datatypes/type_contents.h"
#include "runtime/mpi/state/handles_in_use.h"
#include "runtime/mpi/state/mpi_call.h"
#include "runtime/mpi/state/reduction_orders.h"

namespace carpool::runtime {

using TeamOrReason = std::variant<std::shared_ptr<MpiTeam>, Reason>;

// The user's communicator, and MPI_COMM_NULL once they have freed it.
using SharedComm = std::shared_ptr<std::atomic<MPI_Comm>>;

// A nonblocking or persistent call. It needs neither the user's types nor their communicator.
class PendingCall : public MpiCall, public std::enable_shared_from_this<PendingCall> {
 public:
  // Under --verify: starts the MPI's own call on the same arguments, and gives its request.
  using StartReference = std::function<MPI_Request()>;

  explicit PendingCall(SharedComm comm) : comm_(std::move(comm)) {}

  // Before the first start, with the order that the team has answered. Gives the reason if there is no team.
  Reason run_on(const TeamOrReason& team, const OrderRequest* order);
  // The program may free these at once.
  void keep(HandlesInUse& handles, MPI_Op reduction, MPI_Datatype type) {
    hold_.take(handles, reduction, type);
  }
  // Once the call is described. No block of up to `bundle_limit` bytes will travel directly.
  void keep_types(std::size_t bundle_limit);

  // Gives a generalized request, which ends with the call.
  MPI_Request start(const Config& config, const StartReference& start_reference);
  bool has_ended() const { return has_ended_.load(std::memory_order_acquire); }
  void wait();
  // Once, after the request has ended. It is for the handler of `comm`.
  int take_error() { return std::exchange(error_, MPI_SUCCESS); }
  MPI_Comm comm() const { return *comm_; }

  // For the progress queue, after the task. False while the MPI's own call goes on.
  bool try_to_verify();
  void end(int error);

 private:
  static int give_status(void* call, MPI_Status* status);

  std::shared_ptr<MpiTeam> team_;
  SharedComm comm_;
  std::vector<TypeContents> kept_types_;
  HandlesInUse::Hold hold_;
  MPI_Request request_{};
  StartReference start_reference_;  // It may own some of the arguments.
  std::optional<MPI_Request> reference_;
  int error_ = MPI_SUCCESS;
  std::atomic<bool> has_ended_ = true;
};

}  // namespace carpool::runtime
