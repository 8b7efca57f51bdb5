#include "runtime/mpi/requests/persistent_tuning.h"

#include <array>

#include "common/hash.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

// A heat has at least so many starts, and programs seldom block more often than they start.
constexpr std::uint64_t kFewestCallsBetweenLooks = 4;

std::uint64_t mark_of(PersistentTuning::Entry entry, bool is_withdrawal) {
  return hash_word(hash_word(hash_word(1, entry), is_withdrawal ? 1 : 0), entry);
}

bool is_same_on_all_ranks(std::uint64_t number, MpiTeam& team) {
  const auto own = static_cast<std::int64_t>(number >> 1U);
  std::array<std::int64_t, 2> extremes{own, -own};
  team.reduce_over_ranks(extremes, mpi().max);
  return extremes[0] == -extremes[1];
}

}  // namespace

PersistentTuning::Entry PersistentTuning::enter(const SelectionKey& key, std::shared_ptr<PendingCall> call) {
  calls_between_looks_ = kFewestCallsBetweenLooks;
  calls_until_look_ = 1;
  const auto lock = lock_against_other_calls(mutex_);
  requests_.emplace(++entries_, Request{key, std::move(call)});
  return entries_;
}

Choice PersistentTuning::next_start(Entry entry) {
  const auto lock = lock_against_other_calls(mutex_);
  digest_ += mark_of(entry, false);
  Request& request = requests_.at(entry);
  return request.contest ? request.contest->next_start() : Choice{request.reason_to_pass};
}

void PersistentTuning::withdraw(Entry entry) {
  const auto lock = lock_against_other_calls(mutex_);
  digest_ += mark_of(entry, true);
  requests_.erase(entry);
}

void PersistentTuning::take(Request& request, const TeamOrReason& outcome) const {
  const auto* team = std::get_if<std::shared_ptr<MpiTeam>>(&outcome);
  request.reason_to_pass = team != nullptr ? Reason::none : std::get<Reason>(outcome);
  if (team == nullptr) return;
  request.call->run_on(*team);
  if (has_races_) request.contest.emplace(request.key, **team);
}

void PersistentTuning::look(MpiTeam& team, const std::function<TeamOrReason()>& set_up) {
  // Another thread's start must wait for the lock. Once all ranks are here, none of them needs that start.
  team.is_true_on_any_rank(false);
  const auto lock = lock_against_other_calls(mutex_);
  if (!is_same_on_all_ranks(digest_, team)) {
    // The next look may be luckier, if it falls elsewhere in the program's cycle.
    calls_between_looks_ += calls_between_looks_ / 8 + 1;
  } else {
    if (requests_.empty()) return;
    calls_between_looks_ *= 2;
    for (auto& [entry, request] : requests_) {
      if (request.reason_to_pass == Reason::not_set_up) {
        take(request, set_up());
      } else if (request.contest && request.contest->awaits_scores()) {
        request.contest->score(team);
      } else {
        continue;
      }
      calls_between_looks_ = kFewestCallsBetweenLooks;
    }
  }
  calls_until_look_ = calls_between_looks_;
}

}  // namespace carpool::runtime
