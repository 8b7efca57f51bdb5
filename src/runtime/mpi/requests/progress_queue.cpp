#include "runtime/mpi/requests/progress_queue.h"

#include <vector>

#include "runtime/mpi/host/progress_hook.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

// The teams that have pending calls. Never destroyed, since the MPI may poll until the very end.
class BusyTeams {
 public:
  static BusyTeams& all() {
    static BusyTeams& teams = *new BusyTeams;
    return teams;
  }

  void add(MpiTeam& team) {
    const std::lock_guard lock(mutex_);
    teams_.push_back(team.shared_from_this());
    ++count;
  }

  void remove(MpiTeam& team) {
    const std::lock_guard lock(mutex_);
    std::erase(teams_, team.shared_from_this());
    --count;
  }

  // Null past the end.
  std::shared_ptr<MpiTeam> at(std::size_t index) {
    const std::lock_guard lock(mutex_);
    return index < teams_.size() ? teams_[index] : nullptr;
  }

  static inline std::atomic<int> count = 0;

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<MpiTeam>> teams_;
};

}  // namespace

bool ProgressQueue::is_any_busy() { return BusyTeams::count > 0; }

// One that is skipped because another has left the list has its turn the next time.
bool ProgressQueue::advance_every_one() {
  bool moved = false;
  for (std::size_t index = 0; const std::shared_ptr<MpiTeam> team = BusyTeams::all().at(index); ++index)
    moved |= team->queue().advance_until_stuck();
  return moved;
}

void ProgressQueue::finish_every_one() {
  while (const std::shared_ptr<MpiTeam> team = BusyTeams::all().at(0)) team->queue().wait_for(nullptr);
}

// A team that has finished leaves the list.
void ProgressQueue::finish_those_of(const Context* context) {
  for (std::size_t index = 0; const std::shared_ptr<MpiTeam> team = BusyTeams::all().at(index);) {
    const bool is_its = &team->context() == context;
    if (is_its) team->queue().wait_for(nullptr);
    index = is_its ? 0 : index + 1;
  }
}

void ProgressQueue::note_busy(bool is_busy) {
  team_.process().count_reasons_to_poll(is_busy ? 1 : -1);
  if (is_busy) {
    BusyTeams::all().add(team_);
  } else {
    BusyTeams::all().remove(team_);
  }
}

void ProgressQueue::add(std::shared_ptr<PendingCall> call) {
  {
    const std::lock_guard lock(mutex_);
    calls_.push_back(std::move(call));
    if (length_++ == 0) note_busy(true);
  }
  advance_until_stuck();
  if (length_ > 0) ProgressHook::arm();
}

bool ProgressQueue::has_reached(const PendingCall* awaited) const {
  return awaited != nullptr ? awaited->has_ended() : length_.load(std::memory_order_acquire) == 0;
}

bool ProgressQueue::try_to_drive(const PendingCall* awaited) {
  if (is_driven_.load(std::memory_order_relaxed) || is_driven_.exchange(true, std::memory_order_acquire))
    return false;
  awaited_ = awaited;
  return true;
}

bool ProgressQueue::advance_until_stuck() {
  if (!try_to_drive(nullptr)) return false;
  const Progress first = advance();
  for (Progress progress = first; progress == Progress::moved;) progress = advance();
  watch_for_stall(first == Progress::stuck);
  stop_driving();
  return first != Progress::stuck;
}

// For a program that tests, or waits for the MPI's own requests too.
void ProgressQueue::watch_for_stall(bool is_stuck) {
  constexpr unsigned kTurnsForEachCheck = 256;
  stuck_turns_ = is_stuck ? stuck_turns_ + 1 : 0;
  if (stuck_turns_ == 0 || stuck_turns_ % kTurnsForEachCheck != 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (stuck_turns_ == kTurnsForEachCheck) stuck_since_ = now;
  if_successful(MPI_SUCCESS, [&] { team_.stall_report().note_stuck_for(now - stuck_since_); });
}

void ProgressQueue::wait_for(const PendingCall* awaited) {
  WaitOptions options = team_.wait_options();
  options.own_reasons = 1;
  while (!try_to_drive(awaited)) {
    if (awaited != nullptr && awaited->has_ended()) return;
    team_.network().make_progress();
    options.cores.yield();
  }
  while (!has_reached(awaited)) {
    const int error = if_successful(MPI_SUCCESS, [&] { run_to_end(*this, options); });
    if (error != MPI_SUCCESS) team_.abandon();
  }
  stop_driving();
}

Progress ProgressQueue::advance() {
  if (has_reached(awaited_)) return Progress::done;
  Progress progress = Progress::done;
  int error = if_successful(MPI_SUCCESS, [&] { progress = advance_first_call(); });
  if (progress != Progress::done) return progress;
  if (error == MPI_SUCCESS) {
    error = team_.conclude(*under_way_);
  } else {
    team_.abandon();
  }
  end_first_call(error);
  return has_reached(awaited_) ? Progress::done : Progress::moved;
}

Event ProgressQueue::awaited_event() const { return task_ != nullptr ? task_->awaited_event() : Event{}; }

Progress ProgressQueue::advance_first_call() {
  if (team_.is_abandoned()) throw MpiError(MPI_ERR_OTHER);
  if (under_way_ == nullptr) {
    std::unique_lock lock(mutex_);
    under_way_ = calls_.front().get();
    lock.unlock();
    stuck_turns_ = 0;
    task_ = team_.start(*under_way_);
  }
  if (task_ != nullptr) {
    if (const Progress progress = task_->advance(); progress != Progress::done) return progress;
    task_ = nullptr;
  }
  under_way_->close();
  return under_way_->try_to_verify() ? Progress::done : Progress::stuck;
}

void ProgressQueue::end_first_call(int error) {
  under_way_ = nullptr;
  task_ = nullptr;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<PendingCall> call = std::move(calls_.front());
  calls_.pop_front();
  if (--length_ == 0) note_busy(false);
  lock.unlock();
  call->end(error);
}

}  // namespace carpool::runtime
