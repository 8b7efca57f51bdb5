#include "runtime/profiler/collector.h"

#include <algorithm>

#include "runtime/resident/signal_stacks.h"

namespace carpool::runtime {
namespace {

// A thread is sampled only once it has been seen, so scans are more frequent while threads come and go.
constexpr double kScanInterval = 0.04;
constexpr double kShortScanInterval = 0.008;
constexpr double kShortIntervalsLast = 2;
constexpr unsigned kScansToAFullOne = 4;

constexpr std::size_t kMostWatchedSleepers = 4;

bool start_sampler(DescriptorProxy& proxy) {
  bool is_safe = false;
  if (install_sample_handler()) proxy.run([&is_safe] { is_safe = !samples_cut_calls_short(); });
  return is_safe;
}

}  // namespace

Collector::Collector(ProfileState& state, const ThreadIds& threads_of_mpi, DescriptorProxy& proxy,
                     bool samples, std::uint64_t seed)
    : state_(state),
      threads_(threads_of_mpi, proxy.thread(), samples && start_sampler(proxy)),
      samples_(seed) {
  modules_.refresh();
}

bool Collector::threads_come_and_go() const {
  return last_new_thread_ >= 0 && TscClock::now() < last_new_thread_ + kShortIntervalsLast;
}

double Collector::scan_interval() const { return threads_come_and_go() ? kShortScanInterval : kScanInterval; }

void Collector::scan() {
  const bool has_unloaded = modules_.refresh();
  prepare_rules_for_handlers();
  if (threads_.scan(scans_++ % kScansToAFullOne == 0 || threads_come_and_go()))
    last_new_thread_ = TscClock::now();
  mpi_callers_.clear();
  outside_mpi_.clear();
  {
    const std::lock_guard lock(state_.mutex);
    if (has_unloaded) state_.calls.forget_keys();
    for (const ThreadState& thread : state_.threads) {
      mpi_callers_.insert(thread.id());
      if (thread.id() != 0 && !thread.is_in_call() && outside_mpi_.size() < kMostWatchedSleepers)
        outside_mpi_.push_back(thread.id());
    }
  }
  if (has_unloaded) ++state_.unloads;
  resolve_new_sites();
  drain_samples([this](const RawSample& sample) { add_sample(sample); });
}

void Collector::sample_sleepers(double seconds_since_last) {
  // A writer that was itself held up does not know for how long the thread has slept.
  const double seconds = std::min(seconds_since_last, 2 * kScanInterval);
  for (const pid_t thread : outside_mpi_) {
    if (!threads_.samples() || !threads_.may_sleep(thread, seconds_since_last)) continue;
    if (const std::optional<RawStack> stack = stack_of_sleeper(thread))
      add_sample({thread, TscClock::now(), seconds, Activity::asleep, 0, *stack});
  }
}

void Collector::add_sample(const RawSample& sample) {
  std::vector<StackFrame> stack;
  bool has_mpi = false;
  bool has_program = false;
  CodeOwner outermost = CodeOwner::program;
  for (const RawStack::Frame& frame : sample.stack.frames()) {
    if (is_thread_entry(frame.pc - frame.into_function)) continue;
    const CodeAddress address = modules_.address_of(frame.pc);
    if (address == 0 && !stack.empty()) break;  // A wrong unwind table has given a bad address.
    stack.push_back({address, kNoFrame, frame.into_function});
    outermost = modules_.owner_of(frame.pc);
    has_mpi |= outermost == CodeOwner::mpi;
    has_program |= outermost == CodeOwner::program;
  }
  const bool is_caller = mpi_callers_.contains(sample.thread);
  const bool is_whole = stack.size() > 2 && outermost == CodeOwner::runtime;
  // The MPI has started this thread later on.
  if (!is_caller && is_whole && has_mpi && !has_program) return threads_.assign_to_mpi(sample.thread);
  samples_.add(
      {static_cast<float>(sample.time), static_cast<float>(sample.seconds), 0, sample.loop_nanoseconds,
       sample.operation, sample.activity, is_caller ? ThreadRole::caller : ThreadRole::worker},
      stack);
}

// At once, while the modules are still loaded.
void Collector::resolve_new_sites() {
  std::unique_lock lock(state_.mutex);
  const std::span fresh = state_.calls.paths().subspan(sites_.size());
  const std::vector<CallPath> paths(fresh.begin(), fresh.end());
  lock.unlock();
  if (!paths.empty()) modules_.refresh();
  for (const CallPath& path : paths) {
    CallSite& site = sites_.emplace_back(CallSite{{}, path.operation, path.kind, {}});
    std::transform(path.stack.begin(), path.stack.end(), site.stack.begin(),
                   [this](std::uintptr_t pc) { return modules_.address_of(pc); });
  }
}

void Collector::copy_to(RankRecord& record, double ended_at) {
  std::map<pid_t, ThreadTotal> totals = threads_.totals();
  {
    const std::lock_guard lock(state_.mutex);
    const double now = record.status.elapsed =
        record.status.ending == Ending::finalized ? ended_at : TscClock::now();
    double unfinished_since = now;
    for (const ThreadState& thread : state_.threads) {
      const auto total = totals.find(thread.id());
      if (total == totals.end()) continue;
      thread.describe(total->second, now);
      if (thread.is_in_call() && total->second.call_began >= 0)
        unfinished_since = std::min(unfinished_since, total->second.call_began);
    }
    state_.calls.copy_to(record, unfinished_since);
    state_.steps.copy_to(record);
    state_.instances.copy_to(record);
  }
  threads_.add_threads(record, totals);
  threads_.add_placement(record);
  resolve_new_sites();
  record.sites = sites_;
  samples_.copy_to(record);
  record.modules = modules_.modules();
}

}  // namespace carpool::runtime
