#include "runtime/profiler/timed_call.h"

#include <new>
#include <utility>

#include "common/units.h"

namespace carpool::runtime {

TimedCall::TimedCall(const Registers& caller, std::uint16_t operation, CallKind kind) : kind_(kind) {
  if (call_in_progress.is_active.load(std::memory_order_relaxed)) return;
  books_ = Books::open.load(std::memory_order_acquire);
  if (books_ == nullptr) return;
  // One by one, since a wide load of what was just stored in words stalls.
  call_in_progress.caller.pc = caller.pc;
  call_in_progress.caller.sp = caller.sp;
  call_in_progress.caller.fp = caller.fp;
  call_in_progress.operation = operation;
  call_in_progress.is_active.store(true, std::memory_order_release);
}

std::uint16_t TimedCall::find_site_slowly(std::uint64_t unloads) {
  SiteFinder& finder = caller_->sites();
  CallPath path{{}, call_in_progress.operation, kind_};
  const std::uint64_t key_of_path = finder.trace(call_in_progress.caller, path, unloads);
  const std::uint64_t key = description_.site_key != 0 ? description_.site_key : key_of_path;
  std::optional<std::uint16_t> site = finder.recall(key);
  if (!site) {
    const BooksLock lock(*books_);
    finder.remember(key, site.emplace(books_->calls.site_of(key, path)));
  }
  finder.remember_look(call_in_progress.caller, path.operation, *site);
  return *site;
}

void TimedCall::book_untimed_polls(double now) {
  const std::uint32_t polls = std::exchange(poll_run.untimed, 0);
  calls_since_ += polls;
  const BooksLock lock(*books_);
  const double ended = caller_->pass_polls(now, polls, poll_run.poll_seconds);
  books_->calls.book({last_timed_end_, ended, 0, poll_run.site, kUnsuccessfulPoll, poll_run.locality, polls});
}

void TimedCall::begin() {
  caller_ = &books_->own_caller();
  SiteFinder& finder = caller_->sites();
  const std::uint64_t unloads = books_->unloads.load(std::memory_order_relaxed);
  const std::optional<std::uint16_t> known =
      description_.site_key != 0
          ? finder.recall(description_.site_key)
          : finder.recognise(call_in_progress.caller, call_in_progress.operation, unloads);
  site_ = known ? *known : find_site_slowly(unloads);
  const double now = RunClock::now();
  last_timed_end_ = caller_->last_end();
  if (poll_run.untimed > 0) [[unlikely]]
    book_untimed_polls(now);
  began_ = caller_->begin(now, site_, description_.circle, description_.peers);
}

TimedCall::~TimedCall() {
  if (books_ == nullptr) return;
  try {
    if (site_ != kNoSite) book();
  } catch (const std::bad_alloc&) {
    // The profile lacks this call, and the program goes on.
  }
  call_in_progress.is_active.store(false, std::memory_order_release);
}

void TimedCall::book() {
  const double now = RunClock::now();
  caller_->watch_queue(now);
  const auto narrow = [](double seconds) { return static_cast<float>(seconds); };
  const CallDescription& call = description_;
  // The poll that finds a large message also copies it, which takes too long to guess.
  const bool awaits_much = call.size_class > size_class_of(32 * kKiB) && call.size_class != kNoSize;
  if (call.was_fruitless && !awaits_much) {
    poll_run.go_on(call_in_progress.caller, (now - last_timed_end_) / calls_since_, now - began_);
    poll_run.site = site_;
    poll_run.locality = call.locality;
  } else {
    poll_run.allowed = 0;
  }

  const BooksLock lock(*books_);
  const ThreadClocks& clocks = caller_->end(now, call.was_fruitless);
  books_->calls.book({began_, now, call.bytes, site_,
                      call.was_fruitless ? kUnsuccessfulPoll : call.size_class, call.locality, 1, call.memory,
                      call.members});
  if (StepTracks::can_mark_steps(kind_))
    books_->tracks.note(site_, kind_,
                        {narrow(now), narrow(clocks.outside_seconds), narrow(clocks.work_seconds)});
  if (call.members == 0) return;
  if (books_->instances.wants(call.instance_key)) {
    const ThreadClocks start = caller_->round_start(call.members);
    books_->instances.add({call.instance_key, call.members, site_, 0, narrow(now), narrow(now - began_),
                           narrow(now - start.time), narrow(clocks.outside_seconds - start.outside_seconds),
                           narrow(clocks.work_seconds - start.work_seconds), 0});
  }
  caller_->end_round(call.members);
}

}  // namespace carpool::runtime
