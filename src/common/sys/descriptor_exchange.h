// Processes of one user and one network namespace pass each other a file, over abstract Unix sockets. These
// reach across user and PID namespaces, need no shared directory, and leave nothing behind.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>

#include "common/sys/checked_descriptor.h"

namespace carpool {

struct DescriptorExchange {
  // Each process has a random number, which names its socket and which only the others know beforehand.
  std::uint64_t own_socket;
  std::span<const std::uint64_t> other_sockets;
  // Gets each file, with its sender's place in `other_sockets`.
  std::function<void(std::size_t sender, const CheckedDescriptor& file)> take;
  std::function<void()> while_waiting;
  std::chrono::milliseconds patience = std::chrono::seconds(20);

  // False where the kernel would not tell this user from others. Then no process may begin.
  static bool is_possible();

  // Every process calls it. Throws Error if some file has not gone or come in time.
  void run(const CheckedDescriptor& own_file) const;
};

}  // namespace carpool
