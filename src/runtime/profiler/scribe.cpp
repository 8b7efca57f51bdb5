#include "runtime/profiler/scribe.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "common/error.h"
#include "common/format.h"
#include "common/sys/small_file.h"
#include "runtime/mpi/profile/circle.h"
#include "runtime/mpi/profile/roads_seen.h"
#include "runtime/profiler/unwind/signal_stacks.h"

namespace carpool::runtime {
namespace {

// A thread is sampled only once it has been seen, so the scribe looks more often while threads come and go.
constexpr double kSecondsBetweenLooks = 0.04;
constexpr double kSecondsBetweenCloseLooks = 0.008;
constexpr double kCloseLooksLast = 2;
constexpr unsigned kLooksToAThoroughOne = 4;

// SIGKILL then loses a twentieth of the run at most, and a long job writes twice a minute.
constexpr double kFirstInterval = 0.25;
constexpr double kShortestInterval = 1;
constexpr double kLongestInterval = 30;
constexpr double kIntervalsInRun = 20;

// A program that is still there so long after a fatal signal has dealt with it.
constexpr double kSurvivedAfter = 5;

constexpr std::size_t kMostThreadRows = 256;
constexpr std::size_t kMostWatchedSleepers = 4;

bool is_last(Ending ending) { return ending != Ending::none_yet && ending != Ending::signalled; }

bool start_sampler(DescriptorProxy& proxy) {
  bool is_safe = false;
  note_loaded_modules();
  if (install_sample_handler()) proxy.run([&is_safe] { is_safe = !samples_cut_calls_short(); });
  return is_safe;
}

}  // namespace

Scribe::Scribe(Books& books, Commission commission)
    : books_(books),
      commission_(std::move(commission)),
      threads_(commission_.threads_of_mpi, proxy_.thread(), commission_.samples && start_sampler(proxy_)),
      samples_(commission_.label.launch + commission_.label.rank) {
  modules_.refresh();
  start_own_thread("carpool-scribe", [this] { run(); });
}

void Scribe::write_now(Ending ending, int code) {
  if (is_last(ending_)) return;
  // The program's own handler exits, and the signal remains the cause.
  if (ending == Ending::exited && ending_ == Ending::signalled) {
    ending = Ending::signalled;
    code = ending_code_;
  }
  ending_code_ = code;
  ended_at_ = RunClock::now();
  ending_ = ending;
  const std::uint32_t ticket = ++requests_;
  syscall(SYS_futex, &requests_, FUTEX_WAKE_PRIVATE, 1);
  // A handler has interrupted this thread, and the scribe must wait until it has gone on.
  if (BooksLock::is_held_by_this_thread()) return;
  // A file system that hangs must not keep the job alive, and a launcher's SIGKILL follows soon.
  const double deadline = RunClock::now() + (ending == Ending::finalized ? 20 : 2);
  while (requests_served_ < ticket && RunClock::now() < deadline) sleep_microseconds(200);
}

void Scribe::run() {
  try {
    leave_descriptor_table();
    work();
  } catch (const std::exception& error) {
    warn_once(error.what());
  }
  threads_.stop_sampling();
  requests_served_ = UINT32_MAX;
  proxy_.stop();
}

void Scribe::work() {
  // The looks must not fall in step with the program.
  std::minstd_rand random(static_cast<std::uint32_t>(commission_.label.rank) + 1);
  std::uniform_real_distribution<double> jitter(0.5, 1.5);
  double last_look = RunClock::now();
  for (double next_write = 0;;) {
    const std::uint32_t requests = requests_;
    const double now = RunClock::now();
    if (Ending signalled = Ending::signalled;
        now > ended_at_ + kSurvivedAfter && requests == requests_served_)
      ending_.compare_exchange_strong(signalled, Ending::none_yet);
    const bool is_end = is_last(ending_);
    if (is_end) threads_.stop_sampling();
    look(now - std::exchange(last_look, now));
    if (now >= next_write || requests != requests_served_ || is_end) {
      const double interval = std::max(std::clamp(now, kFirstInterval, kShortestInterval),
                                       std::min(now / kIntervalsInRun, kLongestInterval));
      write(interval);
      next_write = now + interval;
      requests_served_ = requests;
    }
    if (is_end) return;
    wait_for_request(requests, jitter(random) * (threads_come_and_go() ? kSecondsBetweenCloseLooks
                                                                       : kSecondsBetweenLooks));
  }
}

bool Scribe::threads_come_and_go() const {
  return last_new_thread_ >= 0 && RunClock::now() < last_new_thread_ + kCloseLooksLast;
}

void Scribe::wait_for_request(std::uint32_t requests_seen, double seconds) {
  const timespec limit{0, static_cast<long>(seconds * 1e9)};
  syscall(SYS_futex, &requests_, FUTEX_WAIT_PRIVATE, requests_seen, &limit);
}

void Scribe::take_in(const RawSample& sample, const ThreadIds& callers) {
  std::vector<StackFrame> stack;
  bool has_mpi = false;
  bool has_program = false;
  CodeOwner outermost = CodeOwner::program;
  for (const RawStack::Frame& frame : sample.stack.frames()) {
    if (is_thread_entry(frame.pc - frame.into_function)) continue;
    const CodeAddress address = modules_.address_of(frame.pc);
    if (address == 0 && !stack.empty()) break;  // A wrong unwind table has led astray.
    stack.push_back({address, kNoFrame, frame.into_function});
    outermost = modules_.owner_of(frame.pc);
    has_mpi |= outermost == CodeOwner::mpi;
    has_program |= outermost == CodeOwner::program;
  }
  const bool is_caller = callers.contains(sample.thread);
  const bool is_whole = stack.size() > 2 && outermost == CodeOwner::runtime;
  // The MPI has started this thread later on.
  if (!is_caller && is_whole && has_mpi && !has_program) return threads_.leave_alone(sample.thread);
  samples_.add(
      {static_cast<float>(sample.time), static_cast<float>(sample.seconds), 0, sample.loop_nanoseconds,
       sample.operation, sample.activity, is_caller ? ThreadRole::caller : ThreadRole::worker},
      stack);
}

void Scribe::look(double seconds_since_last) {
  const bool has_unloaded = modules_.refresh();
  const bool is_thorough = looks_++ % kLooksToAThoroughOne == 0 || threads_come_and_go();
  if (threads_.look(is_thorough ? ThreadWatch::Look::thorough : ThreadWatch::Look::glance))
    last_new_thread_ = RunClock::now();

  ThreadIds callers;
  std::vector<pid_t> outside_mpi;
  {
    const std::lock_guard lock(books_.mutex);
    if (has_unloaded) books_.calls.forget_keys();
    for (const Caller& caller : books_.callers) {
      callers.insert(caller.thread());
      if (caller.thread() != 0 && !caller.is_in_call() && outside_mpi.size() < kMostWatchedSleepers)
        outside_mpi.push_back(caller.thread());
    }
  }
  if (has_unloaded) ++books_.unloads;
  resolve_new_sites();
  drain_samples([&](const RawSample& sample) { take_in(sample, callers); });

  if (!threads_.samples() || ending_ != Ending::none_yet) return;
  for (const pid_t thread : outside_mpi) {
    if (!threads_.may_sleep(thread, seconds_since_last)) continue;
    const std::optional<RawStack> stack = stack_of_sleeper(thread);
    // A scribe that was itself held up does not know for how long the thread has slept.
    const double seconds = std::min(seconds_since_last, 2 * kSecondsBetweenLooks);
    if (stack) take_in({thread, RunClock::now(), seconds, Activity::asleep, 0, *stack}, callers);
  }
}

// At once, while the modules are still loaded.
void Scribe::resolve_new_sites() {
  std::unique_lock lock(books_.mutex);
  const std::span fresh = books_.calls.paths().subspan(sites_.size());
  const std::vector<CallPath> paths(fresh.begin(), fresh.end());
  lock.unlock();
  if (!paths.empty()) modules_.refresh();
  for (const CallPath& path : paths) {
    CallSite& site = sites_.emplace_back(CallSite{{}, path.operation, path.kind, {}});
    std::transform(path.stack.begin(), path.stack.end(), site.stack.begin(),
                   [this](std::uintptr_t pc) { return modules_.address_of(pc); });
  }
}

void Scribe::write(double interval) {
  RankRecord record = current_record();
  record.status.write_interval = interval;
  try {
    if (!file_) file_.emplace(commission_.file);
    file_->write(commission_.seat, commission_.label, record);
    ++commission_.label.sequence;
  } catch (const Error& error) {
    warn_once(error.what());
  }
}

RankRecord Scribe::current_record() {
  RankRecord record = commission_.constants;
  RankStatus& status = record.status;
  status.ending = ending_;
  status.ending_code = status.ending != Ending::none_yet ? ending_code_.load() : 0;
  status.written_at = seconds_on(CLOCK_REALTIME);
  add_threads_and_calls(record);
  resolve_new_sites();
  record.sites = sites_;
  record.comm_ids = Circle::live_ids();
  samples_.copy_to(record);
  record.modules = modules_.modules();
  add_placement(record);
  const std::vector<int> sockets = add_open_devices(record.facts);
  proxy_.run([&] { record.links = links_of(sockets); });
  return record;
}

void Scribe::add_threads_and_calls(RankRecord& record) {
  std::map<pid_t, ThreadTotal> totals = threads_.totals();
  {
    const std::lock_guard lock(books_.mutex);
    const double now = record.status.elapsed =
        record.status.ending == Ending::finalized ? ended_at_.load() : RunClock::now();
    double unfinished_since = now;
    for (const Caller& caller : books_.callers) {
      const auto total = totals.find(caller.thread());
      if (total == totals.end()) continue;
      caller.describe(total->second, now);
      if (caller.is_in_call() && total->second.call_began >= 0)
        unfinished_since = std::min(unfinished_since, total->second.call_began);
    }
    books_.calls.copy_to(record, unfinished_since);
    books_.tracks.copy_to(record);
    books_.instances.copy_to(record);
  }
  for (const auto& [thread, total] : totals) record.threads.push_back(total);
  if (threads_.total_of_ended().cpu_seconds > 0) record.threads.push_back(threads_.total_of_ended());
  std::stable_sort(record.threads.begin(), record.threads.end(),
                   [](const ThreadTotal& a, const ThreadTotal& b) {
                     return std::tuple(a.role, b.mpi_seconds, b.cpu_seconds) <
                            std::tuple(b.role, a.mpi_seconds, a.cpu_seconds);
                   });
  record.threads.resize(std::min(record.threads.size(), kMostThreadRows));
}

void Scribe::add_placement(RankRecord& record) {
  record.status.quota_cores = quota_.cores;
  record.status.quota_group = quota_.group;
  record.status.throttled_seconds = quota_.cores > 0 ? throttled_seconds() - throttled_at_start_ : 0;
  const cpu_set_t affinity = threads_.affinity();
  for (std::uint32_t processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &affinity)) continue;
    const auto [core, is_new] = core_of_processor_.try_emplace(processor, processor);
    if (is_new) {
      const std::string path =
          formatted("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", processor);
      std::istringstream(read_small_file(path)) >> core->second;
    }
    record.processors.push_back({processor, core->second});
  }
}

// When a disk fills up, every rank fails. The one that gets the lock speaks, and keeps the lock.
void Scribe::warn_once(const std::string& cause) {
  if (std::exchange(has_warned_, true)) return;
  proxy_.run([&] {
    warning_token_ = CheckedDescriptor(commission_.first_nodes_file.c_str(), O_WRONLY);
    if (!warning_token_) warning_token_ = CheckedDescriptor(commission_.file.c_str(), O_WRONLY);
    const bool has_lock = flock(warning_token_.get(), LOCK_EX | LOCK_NB) == 0;
    if (has_lock || (errno != EWOULDBLOCK && commission_.label.rank == 0))
      warn_of_unwritable_profile(commission_.file, cause);
  });
}

void warn_of_unwritable_profile(const std::filesystem::path& file, const std::string& cause) {
  warn(formatted("cannot write the profile in {}: {}; the job goes on", file.parent_path().string(), cause));
}

}  // namespace carpool::runtime
