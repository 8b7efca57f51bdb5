#include "runtime/mpi/requests/persistent_tuning.h"

#include <array>

#include "common/hash.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

// A round of trials has at least so many starts, and programs seldom block more often than they start.
constexpr std::uint64_t kFewestCallsBetweenChecks = 4;

std::uint64_t mark_of(PersistentTuning::Entry entry, bool is_withdrawal) {
  return hash_word(hash_word(hash_word(1, entry), is_withdrawal ? 1 : 0), entry);
}

bool is_same_on_all_ranks(std::uint64_t number, MpiTeam& team) {
  const auto own = static_cast<std::int64_t>(number >> 1U);
  std::array<std::int64_t, 2> extremes{own, -own};
  team.allreduce(extremes, kMaximum<std::int64_t>);
  return extremes[0] == -extremes[1];
}

}  // namespace

PersistentTuning::Entry PersistentTuning::enter(const SelectionKey& key, const OrderRequest* order,
                                                std::shared_ptr<PendingCall> call) {
  calls_between_checks_ = kFewestCallsBetweenChecks;
  calls_until_check_ = 1;
  const auto lock = lock_against_other_calls(mutex_);
  Request& request = requests_.emplace(++entries_, Request{key, std::move(call)}).first->second;
  if (order != nullptr) {
    request.counts.assign(order->counts.begin(), order->counts.end());
    request.order.emplace(*order).counts = request.counts;
  }
  return entries_;
}

Choice PersistentTuning::next_start(Entry entry) {
  const auto lock = lock_against_other_calls(mutex_);
  digest_ += mark_of(entry, false);
  Request& request = requests_.at(entry);
  return request.tuning ? request.tuning->next_start() : Choice{request.reason_to_pass};
}

void PersistentTuning::withdraw(Entry entry) {
  const auto lock = lock_against_other_calls(mutex_);
  digest_ += mark_of(entry, true);
  requests_.erase(entry);
}

void PersistentTuning::set_up_request(Request& request, const SetUpTeam& set_up) const {
  OrderRequest* order = request.order ? &*request.order : nullptr;
  const TeamOrReason outcome = set_up(request.key, order);
  request.reason_to_pass = request.call->run_on(outcome, order);
  const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome);
  if (team != nullptr && is_tuned_ && request.key.is_tuned)
    request.tuning.emplace(request.key, (*team)->config(), (*team)->process().stats(),
                           (*team)->process().tuning_history());
}

void PersistentTuning::check_and_score(MpiTeam& team, const SetUpTeam& set_up) {
  // Another thread's start must wait for the lock. Once all ranks are here, none of them needs that start.
  team.is_true_on_any_rank(false);
  const auto lock = lock_against_other_calls(mutex_);
  if (!is_same_on_all_ranks(digest_, team)) {
    // The next check may succeed, if it falls elsewhere in the program's cycle.
    calls_between_checks_ += calls_between_checks_ / 8 + 1;
  } else {
    if (requests_.empty()) return;
    calls_between_checks_ *= 2;
    for (auto& [entry, request] : requests_) {
      if (request.reason_to_pass == Reason::not_set_up) {
        set_up_request(request, set_up);
      } else if (request.tuning && request.tuning->awaits_scores()) {
        request.tuning->score(team.sum_over_ranks());
      } else {
        continue;
      }
      calls_between_checks_ = kFewestCallsBetweenChecks;
    }
  }
  calls_until_check_ = calls_between_checks_;
}

}  // namespace carpool::runtime
