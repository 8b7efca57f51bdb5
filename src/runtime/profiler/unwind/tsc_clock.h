// Seconds since the recording began. Reading the processor's counter takes 13 ns here and clock_gettime 33
// ns, and every call needs two readings.
#pragma once

#include <cstdint>
#include <ctime>

namespace carpool::runtime {

double seconds_on(clockid_t clock);

// The counter and the monotonic clock at one moment.
struct ClockReading {
  static ClockReading now();

  std::int64_t ticks;
  double seconds;
};

class TscClock {
 public:
  // The counter's rate is measured from `earlier` until now, or for a few milliseconds if that is longer.
  static void start(const ClockReading& earlier);

  // Safe in a signal handler.
  static double now() {
    if (seconds_a_tick == 0) return seconds_on(CLOCK_MONOTONIC) - origin.seconds;
    return static_cast<double>(ticks() - origin.ticks) * seconds_a_tick;
  }

  static std::int64_t ticks() {
#ifdef __x86_64__
    return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#else
    return 0;
#endif
  }

 private:
  static inline ClockReading origin{};
  static inline double seconds_a_tick = 0;
};

}  // namespace carpool::runtime
