// A call's kind of memory: the host's, unless one of its buffers is in another.
#pragma once

#include <array>
#include <type_traits>

#include "runtime/mpi/state/process.h"

namespace carpool::runtime {

inline MemoryKind kind_of_memory_at(const void* buffer) {
  // Asking the loader takes a fifth of what a recorded call may cost, and a runtime arrives only once.
  constexpr unsigned kCallsForEachLook = 64;
  static thread_local unsigned calls = 0;
  Process* process = buffer != nullptr ? Process::running() : nullptr;
  if (process == nullptr) return MemoryKind::host;
  if (++calls < kCallsForEachLook || calls % kCallsForEachLook == 0) process->gpus().look();
  return process->gpus().is_any_loaded() ? process->gpus().locate(buffer).kind : MemoryKind::host;
}

template <typename... Arguments>
MemoryKind kind_of_memory_in(Arguments... arguments) {
  std::array<const void*, 2> buffers{};
  [[maybe_unused]] const auto consider = [&buffers]<typename Argument>(Argument argument) {
    if constexpr (std::is_same_v<Argument, void*> || std::is_same_v<Argument, const void*>) {
      if (argument != MPI_IN_PLACE) buffers[buffers[0] == nullptr ? 0 : 1] = argument;
    }
  };
  (consider(arguments), ...);
  const MemoryKind first = kind_of_memory_at(buffers[0]);
  return first != MemoryKind::host ? first : kind_of_memory_at(buffers[1]);
}

}  // namespace carpool::runtime
