// The interface to a GPU's driver. Its functions are looked up in a library that the program has loaded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "common/memory_kind.h"
#include "runtime/memory/gpu/runs.h"

namespace carpool::runtime {

class GpuDriver;

struct DeviceLocation {
  MemoryKind kind = MemoryKind::host;  // Pinned host memory counts as host memory.
  bool is_known = true;
  GpuDriver* driver = nullptr;
  void* context = nullptr;
  int device = 0;
};

// Any thread may call these. None leaves the thread's context changed.
class GpuDriver {
 public:
  virtual ~GpuDriver() = default;

  virtual DeviceLocation locate(const void* address) = 0;
  // Call this before a copy to or from the address. It may wait for the default stream, where one of the
  // program's copies or memsets can still be running after its call has returned.
  virtual Allocation prepare(const DeviceLocation& location, const void* address) = 0;
  // Never undone, since unpinning waits for the whole device. A failure only makes copies slower.
  virtual void pin(const DeviceLocation& location, std::span<std::byte> memory) = 0;
  // Returns when all copies are complete. Throws Error.
  virtual void copy(const DeviceLocation& location, Direction direction, std::span<const DeviceRuns> all) = 0;
};

// Null if the library is too old. `library` is from dlopen.
std::unique_ptr<GpuDriver> open_cuda(void* library);
std::unique_ptr<GpuDriver> open_hip(void* library);
std::unique_ptr<GpuDriver> open_level_zero(void* library);

// A driver's streams, by their context or device. Each serves one copy at a time, so that no thread waits for
// another's. They are never destroyed, because the driver may be gone by then.
class StreamPool {
 public:
  // A stream on which `use` throws is not reused.
  template <typename Make, typename Use>
  void with_one(std::uint64_t owner, const Make& make, const Use& use) {
    std::unique_lock lock(mutex_);
    const auto idle = idle_.extract(owner);
    lock.unlock();
    void* stream = idle ? idle.mapped() : make();
    use(stream);
    lock.lock();
    idle_.emplace(owner, stream);
  }

 private:
  std::mutex mutex_;
  std::multimap<std::uint64_t, void*> idle_;
};

}  // namespace carpool::runtime
