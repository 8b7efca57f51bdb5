#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace carpool {

// Copies from another process's memory. False if the kernel refuses, perhaps after a part was copied.
bool read_from_process(pid_t process, std::uintptr_t address, std::span<std::byte> destination);

// Whether a real read from that process gives the word that it is known to hold there.
bool can_read_process(pid_t process, std::uintptr_t address, std::uint64_t expected);

}  // namespace carpool
