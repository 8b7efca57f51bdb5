#include "runtime/memory/gpu/bounce_pool.h"

#include <sys/mman.h>

#include <new>
#include <utility>

namespace carpool::runtime {

BouncePool::Handle BouncePool::acquire(const DeviceLocation& location) {
  BounceBuffer buffer;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    buffer = idle_.back();
    idle_.pop_back();
  }
  if (buffer.memory.empty()) {
    // Whole pages, since a driver refuses to pin one that the program has pinned.
    void* start = mmap(nullptr, buffer_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    buffer.memory = {static_cast<std::byte*>(start), buffer_bytes_};
  }
  Handle handle(new BounceBuffer(buffer), [this](BounceBuffer* released) {
    const std::unique_ptr<BounceBuffer> owner(released);
    const std::lock_guard lock(mutex_);
    idle_.push_back(*released);
  });
  if (location.driver != nullptr && !std::exchange(handle->is_pinned, true))
    location.driver->pin(location, handle->memory);
  return handle;
}

}  // namespace carpool::runtime
