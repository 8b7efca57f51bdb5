// Some programs poll for every few instructions of work: hpcc does two million times a second. Once polls
// from one place keep finding nothing, most of them are only counted, and taken to last as long as those that
// are timed.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/profile_format/records.h"
#include "runtime/profiler/unwind/sampler.h"

namespace carpool::runtime {

struct PollLoop {
  // The operation matters where a binding calls them all through one pointer.
  bool skips_timing(const Registers& caller, std::uint16_t operation) const {
    return untimed < allowed && caller.pc == pc && caller.sp == sp && operation == call_in_progress.operation;
  }

  // After a timed poll that found nothing. `period` is the time for each poll since the last timed one.
  void update(const Registers& caller, double period, double seconds) {
    constexpr double kLongestPeriod = 10e-6;
    constexpr std::uint32_t kMostUntimed = 127;
    const bool is_same_loop = caller.pc == pc && caller.sp == sp && period < kLongestPeriod;
    allowed = is_same_loop ? std::min(2 * allowed + 1, kMostUntimed) : 0;
    poll_seconds =
        is_same_loop ? (3 * poll_seconds + std::min(seconds, period)) / 4 : std::min(seconds, kLongestPeriod);
    pc = caller.pc;
    sp = caller.sp;
  }

  std::uintptr_t pc = 0;
  std::uintptr_t sp = 0;
  std::uint32_t allowed = 0;
  std::uint32_t untimed = 0;
  double poll_seconds = 0;
  std::uint16_t site = 0;
  Locality locality{};
};

inline thread_local constinit PollLoop poll_loop;

}  // namespace carpool::runtime
