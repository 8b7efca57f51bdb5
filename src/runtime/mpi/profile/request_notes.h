// What each pending request is for, so that a wait has a size, a locality and peers too.
// A fixed table with no lock: a request whose place another has taken is merely unknown.
#pragma once

#include <mpi.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "common/hash.h"
#include "runtime/profiler/timed_call.h"

namespace carpool::runtime {

class RequestNotes {
 public:
  static void note(MPI_Request request, const CallDescription& call) {
    const auto [place, tag] = place_of(request);
    place.store({call.peers.front(), tag, call.size_class, call.locality}, std::memory_order_relaxed);
  }

  // A call for several requests has the size of the largest, and is off-node if any is.
  static void add_to(CallDescription& call, MPI_Request request) {
    const auto [place, tag] = place_of(request);
    const Note note = place.load(std::memory_order_relaxed);
    if (note.tag != tag) return;
    if (call.size_class == kNoSize || (note.size_class != kNoSize && note.size_class > call.size_class))
      call.size_class = note.size_class;
    call.add_peer(note.peer, note.locality);
  }

 private:
  struct alignas(8) Note {
    std::int32_t peer;
    std::uint16_t tag;
    SizeClass size_class;
    Locality locality;
  };

  static std::pair<std::atomic<Note>&, std::uint16_t> place_of(MPI_Request request) {
    std::uint64_t handle = 0;
    std::memcpy(&handle, &request,
                sizeof request);  // NOLINT(bugprone-sizeof-expression): a pointer in Open MPI
    const std::uint64_t hash = hash_word(0, handle);
    return {table[(hash >> 50U) % table.size()], static_cast<std::uint16_t>(hash >> 32U | 1U)};
  }

  static inline std::array<std::atomic<Note>, 16384> table{};
};

}  // namespace carpool::runtime
