#include "runtime/mpi/requests/progress_queue.h"

#include <vector>

#include "runtime/mpi/state/mpi_team.h"
#include "runtime/mpi/host/progress_hook.h"

namespace carpool::runtime {
namespace {

// The engines that have pending calls. Never destroyed, since the MPI may poll until the very end.
class BusyEngines {
 public:
  static BusyEngines& all() {
    static BusyEngines& engines = *new BusyEngines;
    return engines;
  }

  void add(Engine& engine) {
    const std::lock_guard lock(mutex_);
    engines_.push_back(engine.shared_from_this());
    ++count;
  }

  void remove(Engine& engine) {
    const std::lock_guard lock(mutex_);
    std::erase(engines_, engine.shared_from_this());
    --count;
  }

  // Null past the end.
  std::shared_ptr<Engine> at(std::size_t index) {
    const std::lock_guard lock(mutex_);
    return index < engines_.size() ? engines_[index] : nullptr;
  }

  static inline std::atomic<int> count = 0;

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Engine>> engines_;
};

}  // namespace

Backlog::Backlog(Engine& engine) : Task(engine.fleet().ties()), engine_(engine) {}

bool Backlog::is_any_busy() { return BusyEngines::count > 0; }

// One that is skipped because another has left the list has its turn the next time.
bool Backlog::advance_every_one() {
  bool moved = false;
  for (std::size_t index = 0; const std::shared_ptr<Engine> engine = BusyEngines::all().at(index); ++index)
    moved |= engine->backlog().advance_until_stuck();
  return moved;
}

void Backlog::finish_every_one() {
  while (const std::shared_ptr<Engine> engine = BusyEngines::all().at(0)) engine->backlog().wait_for(nullptr);
}

// An engine that has finished leaves the list.
void Backlog::finish_those_of(const Party* party) {
  for (std::size_t index = 0; const std::shared_ptr<Engine> engine = BusyEngines::all().at(index);) {
    const bool is_its = &engine->party() == party;
    if (is_its) engine->backlog().wait_for(nullptr);
    index = is_its ? 0 : index + 1;
  }
}

void Backlog::note_busy(bool is_busy) {
  engine_.process().count_reasons_to_poll(is_busy ? 1 : -1);
  if (is_busy) {
    BusyEngines::all().add(engine_);
  } else {
    BusyEngines::all().remove(engine_);
  }
}

void Backlog::add(std::shared_ptr<PendingCall> call) {
  {
    const std::lock_guard lock(mutex_);
    calls_.push_back(std::move(call));
    if (length_++ == 0) note_busy(true);
  }
  advance_until_stuck();
  if (length_ > 0) ProgressHook::arm();
}

bool Backlog::has_reached(const PendingCall* awaited) const {
  return awaited != nullptr ? awaited->has_ended() : length_.load(std::memory_order_acquire) == 0;
}

bool Backlog::try_to_drive(const PendingCall* awaited) {
  if (is_driven_.load(std::memory_order_relaxed) || is_driven_.exchange(true, std::memory_order_acquire))
    return false;
  awaited_ = awaited;
  return true;
}

bool Backlog::advance_until_stuck() {
  if (!try_to_drive(nullptr)) return false;
  const Progress first = advance();
  for (Progress progress = first; progress == Progress::moved;) progress = advance();
  watch_for_stall(first == Progress::stuck);
  stop_driving();
  return first != Progress::stuck;
}

// For a program that tests, or waits for the MPI's own requests too.
void Backlog::watch_for_stall(bool is_stuck) {
  constexpr unsigned kTurnsForEachCheck = 256;
  stuck_turns_ = is_stuck ? stuck_turns_ + 1 : 0;
  if (stuck_turns_ == 0 || stuck_turns_ % kTurnsForEachCheck != 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (stuck_turns_ == kTurnsForEachCheck) stuck_since_ = now;
  if_successful(MPI_SUCCESS, [&] { engine_.stall_report().note_stuck_for(now - stuck_since_); });
}

void Backlog::wait_for(const PendingCall* awaited) {
  WaitingRoom room = engine_.waiting_room();
  room.own_reasons = 1;
  while (!try_to_drive(awaited)) {
    if (awaited != nullptr && awaited->has_ended()) return;
    engine_.network().ask_for_nothing();
    room.cores.yield();
  }
  while (!has_reached(awaited)) {
    const int error = if_successful(MPI_SUCCESS, [&] { run_to_end(*this, room); });
    if (error != MPI_SUCCESS) engine_.abandon();
  }
  stop_driving();
}

Progress Backlog::advance() {
  if (has_reached(awaited_)) return Progress::done;
  Progress progress = Progress::done;
  int error = if_successful(MPI_SUCCESS, [&] { progress = advance_first_call(); });
  if (progress != Progress::done) return progress;
  if (error == MPI_SUCCESS) {
    error = engine_.conclude(under_way_->operation(), under_way_->user().call());
  } else {
    engine_.abandon();
  }
  end_first_call(error);
  return has_reached(awaited_) ? Progress::done : Progress::moved;
}

News Backlog::wish() const { return task_ != nullptr ? task_->wish() : News{}; }

Progress Backlog::advance_first_call() {
  if (engine_.is_abandoned()) throw MpiError(MPI_ERR_OTHER);
  if (under_way_ == nullptr) {
    std::unique_lock lock(mutex_);
    under_way_ = calls_.front().get();
    lock.unlock();
    engine_.stall_report().begin(under_way_->operation());
    stuck_turns_ = 0;
    if (!under_way_->user().is_empty_everywhere())
      task_ = &engine_.fleet().start_exchange(under_way_->user().call());
  }
  if (task_ != nullptr) {
    if (const Progress progress = task_->advance(); progress != Progress::done) return progress;
    task_ = nullptr;
    under_way_->user().finish();
  }
  return under_way_->try_to_verify() ? Progress::done : Progress::stuck;
}

void Backlog::end_first_call(int error) {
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
