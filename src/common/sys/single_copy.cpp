#include "common/sys/single_copy.h"

#include <sys/uio.h>

namespace carpool {

bool read_from_process(pid_t process, std::uintptr_t address, std::span<std::byte> destination) {
  // One call moves at most 2 GiB, and stops early at a page that it cannot pin.
  while (!destination.empty()) {
    const iovec local{destination.data(), destination.size()};
    const iovec remote{reinterpret_cast<void*>(address), destination.size()};
    const ssize_t copied = process_vm_readv(process, &local, 1, &remote, 1, 0);
    if (copied <= 0) return false;
    address += static_cast<std::size_t>(copied);
    destination = destination.subspan(static_cast<std::size_t>(copied));
  }
  return true;
}

bool can_read_process(pid_t process, std::uintptr_t address, std::uint64_t expected) {
  std::uint64_t word = ~expected;
  return read_from_process(process, address, std::as_writable_bytes(std::span(&word, 1))) && word == expected;
}

}  // namespace carpool
