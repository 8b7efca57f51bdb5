// What each pending request is for, so that a wait has a size, a locality and peers too.
// A fixed table with no lock: a request whose slot another has taken is merely unknown.
#pragma once

#include <array>
#include <atomic>
#include <cstring>

#include "common/hash.h"
#include "runtime/profiler/timed_call.h"

namespace carpool::runtime {

class RequestTable {
 public:
  static void store(auto request, const CallDescription& call) {
    const auto [slot, tag] = slot_of(request);
    slot.store({call.peers.front(), tag, call.size_class, call.locality}, std::memory_order_relaxed);
  }

  // A call for several requests has the size of the largest, and is off-node if any is.
  static void add_to(CallDescription& call, auto request) {
    const auto [slot, tag] = slot_of(request);
    const Entry entry = slot.load(std::memory_order_relaxed);
    if (entry.tag != tag) return;
    if (call.size_class == kNoSize || (entry.size_class != kNoSize && entry.size_class > call.size_class))
      call.size_class = entry.size_class;
    call.add_peer(entry.peer, entry.locality);
  }

 private:
  struct alignas(8) Entry {
    std::int32_t peer;
    std::uint16_t tag;
    SizeClass size_class;
    Locality locality;
  };

  static std::pair<std::atomic<Entry>&, std::uint16_t> slot_of(auto request) {
    std::uint64_t handle = 0;
    std::memcpy(&handle, &request,
                sizeof request);  // NOLINT(bugprone-sizeof-expression): a pointer in Open MPI
    const std::uint64_t hash = hash_word(0, handle);
    return {table[(hash >> 50U) % table.size()], static_cast<std::uint16_t>(hash >> 32U | 1U)};
  }

  static inline std::array<std::atomic<Entry>, 16384> table{};
};

}  // namespace carpool::runtime
