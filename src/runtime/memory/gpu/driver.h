// What Carpool needs of a GPU's driver. Each is found by name in a library that the program has loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/memory_kind.h"
#include "runtime/memory/gpu/runs.h"

namespace carpool::runtime {

class GpuDriver;

struct DevicePlace {
  MemoryKind kind = MemoryKind::host;  // NonMovable memory is the host's.
  bool is_known = true;
  GpuDriver* driver = nullptr;
  void* context = nullptr;
  int device = 0;
};

// Any thread may call these. None leaves the thread's context changed.
class GpuDriver {
 public:
  virtual ~GpuDriver() = default;

  virtual DevicePlace locate(const void* address) = 0;
  // Comes before a copy to or from the address. It may wait for the default stream, where a copy or
  // memset of the program's can still be under way after its call has returned.
  virtual Allocation prepare(const DevicePlace& place, const void* address) = 0;
  // For good, since unpinning waits for the whole device. A failure only makes copies slower.
  virtual void pin(const DevicePlace& place, std::span<std::byte> memory) = 0;
  // Returns when all have arrived. Throws Error.
  virtual void copy(const DevicePlace& place, Direction direction, std::span<const DeviceRuns> all) = 0;
};

// Null if the library is too old. `library` is from dlopen.
std::unique_ptr<GpuDriver> open_cuda(void* library);
std::unique_ptr<GpuDriver> open_hip(void* library);
std::unique_ptr<GpuDriver> open_level_zero(void* library);

}  // namespace carpool::runtime
