#include "buffer/gpu_runtime.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "base/units.h"
#include "host_mpi/loaded_objects.h"

namespace carpool {
namespace {

// The drivers under CUDA, HIP and ROCm, and Level Zero. Toolkits, OpenMP offload and SYCL all load one.
constexpr std::array<std::string_view, 6> kDrivers{"libcuda.so",          "libamdhip64.so",
                                                   "libhsa-runtime64.so", "libze_loader.so",
                                                   "libze_intel_gpu.so",  "libigdrcl.so"};

bool is_driver(std::string_view path) {
  const std::string_view file = split(path, '/').back();
  return std::any_of(kDrivers.begin(), kDrivers.end(),
                     [file](std::string_view name) { return file.starts_with(name); });
}

// The loader's count at the last search, times two, plus one if a driver was found.
std::atomic<std::uint64_t> last_search = 0;

}  // namespace

// A runtime can arrive at any time through dlopen.
bool has_gpu_runtime() {
  const std::uint64_t loaded = objects_ever_loaded();
  std::uint64_t search = last_search.load(std::memory_order_relaxed);
  if (search / 2 != loaded) {
    const std::vector<std::string> paths = loaded_objects();
    search = 2 * loaded + (std::any_of(paths.begin(), paths.end(), is_driver) ? 1 : 0);
    last_search.store(search, std::memory_order_relaxed);
  }
  return search % 2 == 1;
}

}  // namespace carpool
