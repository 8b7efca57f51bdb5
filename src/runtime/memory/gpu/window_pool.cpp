#include "runtime/memory/gpu/window_pool.h"

#include <sys/mman.h>

#include <new>
#include <utility>

namespace carpool::runtime {

WindowPool::Loan WindowPool::borrow(const DevicePlace& place) {
  Window window;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    window = idle_.back();
    idle_.pop_back();
  }
  if (window.memory.empty()) {
    // Whole pages, since a driver refuses to pin one that the program has pinned.
    void* start = mmap(nullptr, window_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    window.memory = {static_cast<std::byte*>(start), window_bytes_};
  }
  Loan loan(new Window(window), [this](Window* borrowed) {
    const std::unique_ptr<Window> owner(borrowed);
    const std::lock_guard lock(mutex_);
    idle_.push_back(*borrowed);
  });
  if (place.driver != nullptr && !std::exchange(loan->is_pinned, true))
    place.driver->pin(place, loan->memory);
  return loan;
}

}  // namespace carpool::runtime
