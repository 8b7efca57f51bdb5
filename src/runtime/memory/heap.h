// The heap that grows by brk, where malloc puts most small buffers. No device's memory is ever mapped there.
#pragma once

#include <atomic>
#include <cstdint>

namespace carpool::runtime {

// Read in place of sbrk(0), which UCX turns into a call that sets the break, and may so undo another thread's
// malloc. Zero until the heap is first used.
extern std::uintptr_t glibc_break asm("__curbrk");

inline std::uintptr_t end_of_heap() { return std::atomic_ref(glibc_break).load(std::memory_order_relaxed); }

inline const std::uintptr_t kEndOfHeapAtLoad = end_of_heap();

inline bool is_on_heap(std::uintptr_t address) {
  return kEndOfHeapAtLoad != 0 && address >= kEndOfHeapAtLoad && address < end_of_heap();
}

}  // namespace carpool::runtime
