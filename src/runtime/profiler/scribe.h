// The recorder's own thread. It takes in the samples, and writes the rank's record now and then, so that a
// job that is killed or hangs has a profile too. It never calls the MPI, and has descriptors of its own.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <optional>

#include "common/profile_format/node_file.h"
#include "common/sys/cpu_share.h"
#include "runtime/profiler/books.h"
#include "runtime/profiler/own_threads.h"
#include "runtime/profiler/stores/sample_pool.h"
#include "runtime/profiler/thread_watch.h"
#include "runtime/profiler/unwind/module_map.h"

namespace carpool::runtime {

struct Commission {
  std::filesystem::path file;
  std::filesystem::path first_nodes_file;
  SlotLabel label;
  int seat;
  RankRecord constants;  // What every record starts from.
  ThreadIds threads_of_mpi;
  bool samples;
};

void warn_of_unwritable_profile(const std::filesystem::path& file, const std::string& cause);

// Like the books, it is never destroyed.
class Scribe : NonMovable {
 public:
  // Throws if the thread cannot start.
  Scribe(Books& books, Commission commission);

  // Has a record written with this ending, and waits for it a little while. Safe in a signal handler.
  // After a signal, which the program may survive, the scribe goes on.
  void write_now(Ending ending, int code);

 private:
  void run();
  void work();
  void wait_for_request(std::uint32_t requests_seen, double seconds);
  void take_in(const RawSample& sample, const ThreadIds& callers);
  void look(double seconds_since_last);
  bool threads_come_and_go() const;
  void resolve_new_sites();
  void write(double interval);
  RankRecord current_record();
  void add_threads_and_calls(RankRecord& record);
  void add_placement(RankRecord& record);
  void warn_once(const std::string& cause);

  Books& books_;
  Commission commission_;
  Quota quota_ = read_quota();
  double throttled_at_start_ = throttled_seconds();
  DescriptorProxy proxy_;
  ThreadWatch threads_;
  ModuleMap modules_;
  SamplePool samples_;
  std::vector<CallSite> sites_;
  std::map<std::uint32_t, std::uint32_t> core_of_processor_;
  std::optional<NodeFile> file_;
  bool has_warned_ = false;
  CheckedDescriptor warning_token_;  // In the table of the proxy, which lasts as long as the process.
  double last_new_thread_ = -1;
  unsigned looks_ = 0;

  std::atomic<Ending> ending_ = Ending::none_yet;
  std::atomic<int> ending_code_ = 0;
  std::atomic<double> ended_at_ = 0;
  std::atomic<std::uint32_t> requests_ = 0;
  std::atomic<std::uint32_t> requests_served_ = 0;
};

}  // namespace carpool::runtime
