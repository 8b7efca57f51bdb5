#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "common/settings.h"
#include "runtime/engine/progress/waiting.h"
#include "runtime/engine/set_up.h"
#include "runtime/engine/stats.h"
#include "runtime/memory/gpu/bounce_pool.h"
#include "runtime/memory/gpu/runtimes.h"
#include "runtime/mpi/datatypes/datatypes.h"
#include "runtime/mpi/host/argument_checks.h"
#include "runtime/mpi/requests/requests.h"
#include "runtime/mpi/state/contexts.h"
#include "runtime/mpi/state/handles_in_use.h"
#include "runtime/mpi/state/tags.h"

namespace carpool::runtime {

// Carpool's state in one process. It comes into being with the MPI, and is never destroyed, because the MPI
// may run callbacks and other threads until the very end.
class Process : NonMovable {
 public:
  // Null unless the MPI is running.
  static Process* running() { return running_process.load(std::memory_order_acquire); }

  // For MPI_Init and each session: after the MPI has started it, and before the MPI ends it.
  static Process& open(int world_rank, int world_size, bool was_spawned);
  void close();
  bool is_about_to_close();

  // Then Carpool is not running, and its state points into an arena that is not mapped.
  static bool is_forked_child() { return was_forked; }

  const Settings& settings() const { return reading_.settings; }
  int world_rank() const { return world_rank_; }
  int world_size() const { return world_size_; }
  std::uint64_t node_key() const;
  NodeContext& node_context() { return node_context_; }
  Tags& tags() { return tags_; }
  GpuRuntimes& gpus() { return gpus_; }
  BouncePool& bounce_pool() { return bounce_pool_; }
  Stats& stats() { return stats_; }
  TuningHistory& tuning_history() { return tuning_history_; }
  OwnRequests& requests() { return requests_; }
  HandlesInUse& handles_in_use() { return handles_in_use_; }
  ArgumentChecks& argument_checks() { return argument_checks_; }
  Contexts& contexts() { return *contexts_; }
  Datatypes& datatypes() { return *datatypes_; }
  int communicator_key() const { return communicator_key_.get(); }

  WaitOptions wait_options() { return {node_context_.cores(), reasons_to_poll_}; }
  void count_reasons_to_poll(int change) { reasons_to_poll_ += change; }
  // How many communicators have space for hierarchical collectives.
  std::atomic<std::size_t>& hierarchical_teams() { return hierarchical_teams_; }

  // What MPIX_Carpool_count gives.
  std::optional<std::uint64_t> count(std::string_view name);

 private:
  Process(int world_rank, int world_size, bool was_spawned);

  void stop_in_children();

  static inline std::atomic<Process*> running_process = nullptr;
  static inline bool was_forked = false;

  SettingsReading reading_;
  int world_rank_;
  int world_size_;
  bool is_first_rank_;
  Segments segments_;
  NodeContext node_context_;
  GpuRuntimes gpus_{reading_.settings.gpus};
  BouncePool bounce_pool_{Staging{reading_.settings.staging_bytes}.bounce_buffer()};
  Tags tags_;
  Stats stats_;
  TuningHistory tuning_history_;
  std::atomic<int> reasons_to_poll_ = 0;
  std::atomic<std::size_t> hierarchical_teams_ = 0;
  OwnRequests requests_;
  HandlesInUse handles_in_use_;
  ArgumentChecks argument_checks_;

  std::mutex mutex_;
  int openings_ = 0;
  std::unique_ptr<Contexts> contexts_;
  std::unique_ptr<Datatypes> datatypes_;
  OwnedCommKey communicator_key_;
};

}  // namespace carpool::runtime
