#include "runtime/memory/gpu/runtimes.h"

#include <dlfcn.h>

#include <string_view>

#include "common/sys/loaded_objects.h"
#include "common/text.h"

namespace carpool::runtime {
namespace {

struct RuntimeLibrary {
  std::string_view file;
  unsigned family;  // In kGpuFamilyNames.
  std::unique_ptr<GpuDriver> (*open)(void*) = nullptr;
};

// Toolkits, OpenMP offload and SYCL all load one of these.
constexpr std::array kRuntimeLibraries{
    RuntimeLibrary{"libcuda.so", 0, open_cuda}, RuntimeLibrary{"libamdhip64.so", 1, open_hip},
    RuntimeLibrary{"libhsa-runtime64.so", 1},   RuntimeLibrary{"libze_loader.so", 2, open_level_zero},
    RuntimeLibrary{"libze_intel_gpu.so", 2},    RuntimeLibrary{"libigdrcl.so", 2}};

}  // namespace

bool GpuRuntimes::look() {
  const std::uint64_t objects = objects_ever_loaded();
  if (objects != objects_at_last_search_.load(std::memory_order_acquire)) search(objects);
  return is_any_loaded();
}

// The loader's lock is never taken under ours: a library's constructor may hold it, and be in MPI.
void GpuRuntimes::search(std::uint64_t objects) {
  for (const std::string& path : loaded_objects()) {
    const std::string_view file = split(path, '/').back();
    for (const RuntimeLibrary& library : kRuntimeLibraries) {
      const GpuFamilies family = 1U << library.family;
      if (!file.starts_with(library.file)) continue;
      if (library.open != nullptr && (wanted_ & ~driven_ & family) != 0) {
        // The handle is kept, so that the library stays.
        void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
        std::unique_ptr<GpuDriver> driver = handle != nullptr ? library.open(handle) : nullptr;
        const std::lock_guard lock(mutex_);
        if (driver && (driven_ & family) == 0) {
          drivers_.at(library.family) = std::move(driver);
          driven_ |= family;
        }
      }
      loaded_ |= family;
    }
  }
  objects_at_last_search_ = objects;
}

DeviceLocation GpuRuntimes::locate(const void* address) const {
  DeviceLocation host{.is_known = (loaded_ & ~driven_) == 0};
  for (unsigned family = 0; family < drivers_.size(); ++family) {
    if ((driven_ >> family & 1U) == 0) continue;
    const DeviceLocation location = drivers_.at(family)->locate(address);
    if (location.kind != MemoryKind::host) return location;
    host.is_known &= location.is_known;
  }
  return host;
}

}  // namespace carpool::runtime
