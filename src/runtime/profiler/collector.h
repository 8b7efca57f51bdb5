// Gathers what the program's threads and the sampler have recorded, with addresses that mean the same on
// another machine. It runs on the writer's thread.
#pragma once

#include "runtime/profiler/helper_threads.h"
#include "runtime/profiler/profile_state.h"
#include "runtime/profiler/stores/sample_pool.h"
#include "runtime/profiler/thread_monitor.h"
#include "runtime/profiler/unwind/module_map.h"

namespace carpool::runtime {

class Collector : NonMovable {
 public:
  Collector(ProfileState& state, const ThreadIds& threads_of_mpi, DescriptorProxy& proxy, bool samples,
            std::uint64_t seed);

  // Takes in new threads, modules, sites and samples.
  void scan();
  double scan_interval() const;
  // After a scan. Threads that call MPI and now sleep outside it get no signal, and so are sampled from here.
  void sample_sleepers(double seconds_since_last);
  void stop_sampling() { threads_.stop_sampling(); }

  // The record's time ends at `ended_at` if its status says finalized, and else now.
  void copy_to(RankRecord& record, double ended_at);

 private:
  bool threads_come_and_go() const;
  void add_sample(const RawSample& sample);
  void resolve_new_sites();

  ProfileState& state_;
  ThreadMonitor threads_;
  ModuleMap modules_;
  SamplePool samples_;
  std::vector<CallSite> sites_;
  ThreadIds mpi_callers_;
  std::vector<pid_t> outside_mpi_;  // A few of them.
  double last_new_thread_ = -1;
  unsigned scans_ = 0;
};

}  // namespace carpool::runtime
