// A team's pending calls, in the order of their starts. One thread at a time drives them: one that starts
// a call or waits for it, or else whichever is in the MPI's progress hook.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>

#include "runtime/engine/progress/task.h"
#include "runtime/mpi/requests/pending_call.h"

namespace carpool::runtime {

class Context;

class ProgressQueue final : Task {
 public:
  ProgressQueue(MpiTeam& team, const WaitContext& context) : Task(context), team_(team) {}

  // Goes as far as it can without waiting.
  void add(std::shared_ptr<PendingCall> call);

  void finish(const PendingCall& call) { wait_for(&call); }
  // The team is then the caller's, until it adds a call.
  void finish_all() {
    if (length_.load(std::memory_order_acquire) > 0 || is_driven_.load(std::memory_order_acquire))
      wait_for(nullptr);
  }

  // Over all teams of the process.
  static bool is_any_busy();
  static bool advance_every_one();
  static void finish_every_one();
  static void finish_those_of(const Context* context);

 private:
  // Done when the awaited call is, or all are.
  Progress advance() override;
  Event awaited_event() const override;

  bool has_reached(const PendingCall* awaited) const;
  bool try_to_drive(const PendingCall* awaited);
  void stop_driving() { is_driven_.store(false, std::memory_order_release); }
  bool advance_until_stuck();
  void watch_for_stall(bool is_stuck);
  void wait_for(const PendingCall* awaited);

  Progress advance_first_call();
  void end_first_call(int error);
  void note_busy(bool is_busy);

  MpiTeam& team_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<PendingCall>> calls_;
  std::atomic<std::size_t> length_ = 0;

  // The rest is the driver's.
  std::atomic<bool> is_driven_ = false;
  const PendingCall* awaited_ = nullptr;
  PendingCall* under_way_ = nullptr;
  Task* task_ = nullptr;  // Null too once it is done.
  unsigned stuck_turns_ = 0;
  std::chrono::steady_clock::time_point stuck_since_;
};

}  // namespace carpool::runtime
