// The GPU runtimes that the program has loaded. One can arrive at any time, through dlopen.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "common/settings.h"
#include "runtime/memory/gpu/driver.h"

namespace carpool::runtime {

class GpuRuntimes {
 public:
  // Drivers are used only for the families in `wanted`.
  explicit GpuRuntimes(GpuFamilies wanted) : wanted_(wanted) {}

  // Searches again if a library has been loaded since. The other functions report the last search.
  bool look();

  bool is_any_loaded() const { return loaded_.load(std::memory_order_acquire) != 0; }

  // The location is unknown if no driver claims the address, and a driver fails or a runtime has no driver.
  DeviceLocation locate(const void* address) const;

 private:
  void search(std::uint64_t objects);

  GpuFamilies wanted_;
  std::atomic<std::uint64_t> objects_at_last_search_ = 0;
  std::atomic<GpuFamilies> loaded_ = 0;
  std::atomic<GpuFamilies> driven_ = 0;
  std::mutex mutex_;
  std::array<std::unique_ptr<GpuDriver>, kGpuFamilyNames.size()> drivers_;
};

}  // namespace carpool::runtime
