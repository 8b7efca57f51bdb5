// The set-ups and autotuners of one communicator's persistent requests, under `auto`. Each request has its
// own. Ranks start and free them in any order, so one can be set up or scored only at a moment when all have
// done the same. Calls that wait for all ranks look for such a moment, more and more rarely while they find
// nothing to do.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/engine/select/tuning_entry.h"
#include "runtime/mpi/requests/pending_call.h"

namespace carpool::runtime {

class PersistentTuning {
 public:
  using Entry = std::uint64_t;
  using SetUpTeam = std::function<TeamOrReason(const SelectionKey&, OrderRequest*)>;

  // Without tuning, Carpool has every start after the set-up.
  explicit PersistentTuning(bool is_tuned) : is_tuned_(is_tuned) {}

  // In the request's init, which all ranks make in one order.
  Entry enter(const SelectionKey& key, const OrderRequest* order, std::shared_ptr<PendingCall> call);
  Choice next_start(Entry entry);
  void withdraw(Entry entry);

  // Both in every valid call that waits for all ranks. `team` is the communicator's.
  bool is_check_due() { return calls_until_check_ > 0 && --calls_until_check_ == 0; }
  void check_and_score(MpiTeam& team, const SetUpTeam& set_up);

 private:
  struct Request {
    SelectionKey key;
    std::shared_ptr<PendingCall> call;
    Reason reason_to_pass = Reason::not_set_up;
    std::optional<TuningEntry> tuning{};
    std::optional<OrderRequest> order{};
    std::vector<int> counts{};  // The order's.
  };

  void set_up_request(Request& request, const SetUpTeam& set_up) const;

  bool is_tuned_;
  std::uint64_t calls_until_check_ = 0;  // Zero: never.
  std::uint64_t calls_between_checks_ = 0;
  Entry entries_ = 0;

  std::mutex mutex_;
  std::map<Entry, Request> requests_;
  std::uint64_t digest_ = 0;  // Of all starts and withdrawals, in whatever order.
};

}  // namespace carpool::runtime
