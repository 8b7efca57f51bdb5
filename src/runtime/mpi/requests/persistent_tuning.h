// The set-ups and races of one communicator's persistent requests, under `auto`. Each request has its own.
// Ranks start and free them in any order, so one can be set up or scored only at a moment when all have done
// the same. Calls that wait for all ranks look for such a moment, more and more rarely while they find
// nothing to do.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/mpi/requests/pending_call.h"
#include "runtime/mpi/state/tuning_entry.h"

namespace carpool::runtime {

class PersistentTuning {
 public:
  using Entry = std::uint64_t;

  // Without races, Carpool has every start after the set-up.
  explicit PersistentTuning(bool has_races) : has_races_(has_races) {}

  // In the request's init, which all ranks make in one order.
  Entry enter(const SelectionKey& key, std::shared_ptr<PendingCall> call);
  Choice next_start(Entry entry);
  void withdraw(Entry entry);

  // Both in every valid call that waits for all ranks. `team` is the communicator's.
  bool is_look_due() { return calls_until_look_ > 0 && --calls_until_look_ == 0; }
  void look(MpiTeam& team, const std::function<TeamOrReason()>& set_up);

 private:
  struct Request {
    SelectionKey key;
    std::shared_ptr<PendingCall> call;
    Reason reason_to_pass = Reason::not_set_up;
    std::optional<TuningEntry> contest{};
  };

  void take(Request& request, const TeamOrReason& outcome) const;

  bool has_races_;
  std::uint64_t calls_until_look_ = 0;  // Zero: never.
  std::uint64_t calls_between_looks_ = 0;
  Entry entries_ = 0;

  std::mutex mutex_;
  std::map<Entry, Request> requests_;
  std::uint64_t digest_ = 0;  // Of all starts and withdrawals, in whatever order.
};

}  // namespace carpool::runtime
