// Follows the process's threads from the scribe's: finds new ones, samples them, and reads their clocks.
#pragma once

#include <sched.h>

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "common/profile_format/records.h"
#include "runtime/profiler/unwind/sampler.h"

namespace carpool::runtime {

using ThreadIds = std::set<pid_t>;
ThreadIds thread_ids();

class ThreadWatch {
 public:
  // The MPI's own threads never get a signal, which has hung libfabric and PSM2.
  // `proxy` is the recorder's other thread.
  ThreadWatch(const ThreadIds& of_mpi, pid_t proxy, bool samples);

  // True if a thread has appeared. A glance sees only that their number has changed.
  enum class Look : std::uint8_t { glance, thorough };
  bool look(Look how);

  // False if it has surely been on a core for most of the time since this was last asked.
  bool may_sleep(pid_t thread, double seconds);
  void leave_alone(pid_t thread);
  void stop_sampling();
  bool samples() const { return samples_; }

  std::map<pid_t, ThreadTotal> totals();
  const ThreadTotal& total_of_ended() const { return ended_; }

  // Of all the program's threads together.
  cpu_set_t affinity() const;

 private:
  struct Watched {
    ThreadTotal total;
    double cpu_at_start = 0;
    double queued_at_start = 0;
    double cpu_when_asked = 0;
    int looks = 0;
    std::unique_ptr<SampleTimer> timer{};
  };

  void try_to_sample(pid_t thread, Watched& watched) const;

  std::map<pid_t, Watched> threads_;
  ThreadTotal ended_;
  pid_t proxy_;
  bool samples_;
};

}  // namespace carpool::runtime
