#include "runtime/mpi/state/process.h"

#include <pthread.h>

#include <filesystem>

#include "common/sys/identity.h"
#include "runtime/engine/summary.h"
#include "runtime/mpi/host/idle_yield.h"
#include "runtime/mpi/host/progress_hook.h"
#include "runtime/mpi/state/comm_slot.h"

namespace carpool::runtime {

Process::Process(int world_rank, int world_size, bool was_spawned)
    : reading_(read_settings_from_environment()),
      world_rank_(world_rank),
      world_size_(world_size),
      is_first_rank_(world_rank == 0 && !was_spawned),
      node_context_(reading_.settings, segments_) {
  stop_in_children();
  if (!is_first_rank_) return;
  for (const std::string& warning : reading_.warnings) warn(warning);
  // The program may change its directory before the end.
  std::string& path = reading_.settings.summary_json;
  std::error_code no_directory;
  if (!path.empty()) path = std::filesystem::current_path(no_directory) / path;
}

void Process::stop_in_children() {
  static Segments& segments = segments_;
  pthread_atfork(nullptr, nullptr, [] {
    was_forked = true;
    running_process = nullptr;
    ProgressHook::silence();
    segments.let_go_in_child();
  });
}

Process& Process::open(int world_rank, int world_size, bool was_spawned) {
  static Process& process = *new Process(world_rank, world_size, was_spawned);
  const std::lock_guard lock(process.mutex_);
  if (process.openings_++ == 0) {
    process.contexts_ = std::make_unique<Contexts>(process.reading_);
    process.datatypes_ = std::make_unique<Datatypes>();
    process.communicator_key_ = CommSlot::make_key();
    if (process.settings().policy != Policy::never) {
      ProgressHook::install({ProgressQueue::is_any_busy, ProgressQueue::advance_every_one});
      yield_on_shared_cores(process.node_context_.cores());
    }
    running_process = &process;
  }
  return process;
}

void Process::close() {
  const std::lock_guard lock(mutex_);
  if (--openings_ > 0) return;
  // The program may have freed a request without waiting, and other ranks still need this one.
  ProgressQueue::finish_every_one();
  running_process = nullptr;
  ProgressHook::remove();
  stop_yielding_on_shared_cores();
  requests_.clear();
  contexts_.reset();
  CommSlot::forget_lookups();
  communicator_key_ = {};
  datatypes_.reset();
  if (is_first_rank_) give_summary(stats_, settings());
}

bool Process::is_about_to_close() {
  const std::lock_guard lock(mutex_);
  return openings_ == 1;
}

std::uint64_t Process::node_key() const { return carpool::node_key(settings().pretend_node_of(world_rank_)); }

std::optional<std::uint64_t> Process::count(std::string_view name) {
  if (name == "shared_cores") return node_context_.cores().shared() ? 1 : 0;
  return stats_.total(name);
}

}  // namespace carpool::runtime
