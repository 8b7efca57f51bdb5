// For benchmarks and tests: memory from CUDA's driver, which this loads as a program would.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/non_movable.h"
#include "common/sys/library_functions.h"

namespace carpool::bench {

class CudaMemory : NonMovable {
 public:
  enum Kind : std::uint8_t { device, managed, pinned };

  // First. It makes a device current, which the ranks of a host take in turn.
  static void start(int local_rank, const char* library = "libcuda.so.1") {
    void* handle = dlopen(library, RTLD_NOW);
    if (handle == nullptr) throw Error(formatted("cannot load CUDA's driver: {}", dlerror()));
    api = new Api{LibraryFunctions(handle)};
    if (!api->library.has_all()) throw Error(formatted("{} is not CUDA's driver", library));
    int devices = 0;
    int own = 0;
    void* context = nullptr;
    check_driver(api->Init(0), "cuInit");
    check_driver(api->DeviceGetCount(&devices), "cuDeviceGetCount");
    check_driver(api->DeviceGet(&own, local_rank % std::max(devices, 1)), "cuDeviceGet");
    check_driver(api->DevicePrimaryCtxRetain(&context, own), "cuDevicePrimaryCtxRetain");
    check_driver(api->CtxSetCurrent(context), "cuCtxSetCurrent");
    check_driver(api->StreamCreate(&api->stream, 1), "cuStreamCreate");
  }

  CudaMemory(std::size_t bytes, Kind kind) : kind_(kind) {
    constexpr unsigned kForAnyStream = 1;
    check_driver(kind == device    ? api->MemAlloc(&start_, bytes)
                 : kind == managed ? api->MemAllocManaged(&start_, bytes, kForAnyStream)
                                   : api->MemAllocHost(&start_, bytes),
                 "cuMemAlloc");
  }
  ~CudaMemory() { (kind_ == pinned ? api->MemFreeHost : api->MemFree)(start_); }

  std::byte* data() const { return static_cast<std::byte*>(start_); }

  // Either way, and waits for it.
  static void copy(void* to, const void* from, std::size_t bytes) {
    if (bytes == 0) return;
    check_driver(api->MemcpyAsync(to, from, bytes, api->stream), "cuMemcpyAsync");
    check_driver(api->StreamSynchronize(api->stream), "cuStreamSynchronize");
  }

  static LibraryFunctions& library() { return api->library; }

 private:
  struct Api {
    LibraryFunctions library;
    int (*Init)(unsigned) = library.needed("cuInit");
    int (*DeviceGetCount)(int*) = library.needed("cuDeviceGetCount");
    int (*DeviceGet)(int*, int) = library.needed("cuDeviceGet");
    int (*DevicePrimaryCtxRetain)(void**, int) = library.needed("cuDevicePrimaryCtxRetain");
    int (*CtxSetCurrent)(void*) = library.needed("cuCtxSetCurrent");
    int (*MemAlloc)(void**, std::size_t) = library.needed("cuMemAlloc_v2");
    int (*MemAllocManaged)(void**, std::size_t, unsigned) = library.needed("cuMemAllocManaged");
    int (*MemAllocHost)(void**, std::size_t) = library.needed("cuMemAllocHost_v2");
    int (*MemFree)(void*) = library.needed("cuMemFree_v2");
    int (*MemFreeHost)(void*) = library.needed("cuMemFreeHost");
    int (*StreamCreate)(void**, unsigned) = library.needed("cuStreamCreate");
    int (*StreamSynchronize)(void*) = library.needed("cuStreamSynchronize");
    int (*MemcpyAsync)(void*, const void*, std::size_t, void*) = library.needed("cuMemcpyAsync");
    void* stream = nullptr;
  };

  static inline Api* api = nullptr;
  Kind kind_;
  void* start_ = nullptr;
};

}  // namespace carpool::bench
