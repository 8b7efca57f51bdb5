// System calls that the C library lacks before glibc 2.30, or would make a cancellation point.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace carpool {

inline pid_t own_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// For less than a second. Safe in a signal handler.
inline void sleep_microseconds(long microseconds) {
  const timespec length{0, microseconds * 1000};
  syscall(SYS_nanosleep, &length, nullptr);
}

}  // namespace carpool
