#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "runtime/resident/thread_storage.h"

namespace carpool::runtime {

// Spares a thread the MPI's attribute lookup, which takes a lock and as long as a small exchange.
template <typename Handle, typename Value, ThreadSlot Slot>
class RecentLookups {
 public:
  static std::uint64_t epoch() { return current_epoch.load(std::memory_order_acquire); }

  [[gnu::always_inline]] static Value* find(Handle handle) {
    if (const std::uint64_t now = epoch(); recent().epoch != now) recent() = {now};
    for (const Entry& entry : recent().entries) {
      if (entry.handle == handle) return entry.value;
    }
    return nullptr;
  }

  // Only after `find` has failed.
  static void remember(Handle handle, Value* value) {
    recent().entries[recent().next++ % recent().entries.size()] = {handle, value};
  }

  // The MPI gives the handle of a freed object to another.
  static void forget_all() { current_epoch.fetch_add(1, std::memory_order_release); }

 private:
  struct Entry {
    Handle handle;
    Value* value;
  };
  struct Recent {
    std::uint64_t epoch = 0;
    std::array<Entry, 4> entries{};
    unsigned next = 0;
  };

  static Recent& recent() { return per_thread<Recent, Slot>(); }

  static inline std::atomic<std::uint64_t> current_epoch = 0;
};

}  // namespace carpool::runtime
