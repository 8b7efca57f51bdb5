#include "runtime/profiler/timed_call.h"

#include <utility>

#include "common/units.h"

namespace carpool::runtime {

std::uint16_t TimedCall::find_site_slowly(std::uint64_t unloads) {
  CallPathCache& cache = thread_->sites();
  CallPath path{{}, call_in_progress().operation, kind_};
  const std::uint64_t key_of_path = cache.trace(call_in_progress().caller, path, unloads);
  const std::uint64_t key = description_.site_key != 0 ? description_.site_key : key_of_path;
  std::optional<std::uint16_t> site = cache.find_by_key(key);
  if (!site) {
    const StateLock lock(*state_);
    cache.store_key(key, site.emplace(state_->calls.site_of(key, path)));
  }
  cache.store_stack(call_in_progress().caller, path.operation, *site);
  return *site;
}

void TimedCall::record_untimed_polls(double now) {
  const std::uint32_t polls = std::exchange(poll_loop().untimed, 0);
  calls_since_ += polls;
  const StateLock lock(*state_);
  const double ended = thread_->add_untimed_polls(now, polls, poll_loop().poll_seconds);
  state_->calls.add(
      {last_timed_end_, ended, 0, poll_loop().site, kUnsuccessfulPoll, poll_loop().locality, polls});
}

void TimedCall::begin() {
  thread_ = &state_->own_thread();
  CallPathCache& cache = thread_->sites();
  const std::uint64_t unloads = state_->unloads.load(std::memory_order_relaxed);
  const std::optional<std::uint16_t> known =
      description_.site_key != 0
          ? cache.find_by_key(description_.site_key)
          : cache.find_by_stack(call_in_progress().caller, call_in_progress().operation, unloads);
  site_ = known ? *known : find_site_slowly(unloads);
  const double now = TscClock::now();
  last_timed_end_ = thread_->last_end();
  if (poll_loop().untimed > 0) [[unlikely]]
    record_untimed_polls(now);
  began_ = thread_->begin(now, site_, description_.comm_id, description_.peers);
}

TimedCall::~TimedCall() {
  if (state_ == nullptr) return;
  try {
    if (site_ != kNoSite) record();
  } catch (const std::bad_alloc&) {
    // The profile lacks this call, and the program goes on.
  }
  call_in_progress().is_active.store(false, std::memory_order_release);
}

void TimedCall::record() {
  const double now = TscClock::now();
  thread_->check_queue(now);
  const auto narrow = [](double seconds) { return static_cast<float>(seconds); };
  const CallDescription& call = description_;
  // The poll that finds a large message also copies it, which takes too long to guess.
  const bool awaits_much = call.size_class > size_class_of(32 * kKiB) && call.size_class != kNoSize;
  if (call.was_unsuccessful && !awaits_much) {
    poll_loop().update(call_in_progress().caller, (now - last_timed_end_) / calls_since_, now - began_);
    poll_loop().site = site_;
    poll_loop().locality = call.locality;
  } else {
    poll_loop().allowed = 0;
  }

  const StateLock lock(*state_);
  const ThreadClocks& clocks = thread_->end(now, call.was_unsuccessful);
  state_->calls.add({began_, now, call.bytes, site_,
                     call.was_unsuccessful ? kUnsuccessfulPoll : call.size_class, call.locality, 1,
                     call.memory, call.members});
  if (StepSeries::can_delimit_steps(kind_))
    state_->steps.add(site_, kind_,
                      {narrow(now), narrow(clocks.outside_seconds), narrow(clocks.work_seconds)});
  if (call.members == 0) return;
  if (state_->instances.wants(call.instance_key)) {
    const ThreadClocks start = thread_->round_start(call.members);
    state_->instances.add({call.instance_key, call.members, site_, 0, narrow(now), narrow(now - began_),
                           narrow(now - start.time), narrow(clocks.outside_seconds - start.outside_seconds),
                           narrow(clocks.work_seconds - start.work_seconds), 0});
  }
  thread_->end_round(call.members);
}

}  // namespace carpool::runtime
