// The part of CUDA's driver API that Carpool uses, as cuda.h of 12.9 and 13 declares it. Device addresses are
// pointers here, which have the size of a CUdeviceptr and are passed like one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/sys/library_functions.h"

namespace carpool::runtime::cuda {

enum Result : int { success = 0, not_initialized = 3, deinitialized = 4, stub_library = 34, no_device = 100 };
enum Attribute : int {
  context = 1,
  memory_type = 2,
  sync_memops = 6,
  is_managed = 8,
  device_ordinal = 9,
  range_start = 11,
  range_size = 12
};
enum MemoryType : int { host = 1, device = 2, unified = 4 };

constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kPinnedForAllContexts = 1;
constexpr std::uintptr_t kLegacyStream = 1;
constexpr int kRelaxedCapture = 2;

struct Copy2D {
  struct End {
    std::size_t x = 0;
    std::size_t y = 0;
    MemoryType type = unified;
    void* host = nullptr;
    void* address = nullptr;
    void* array = nullptr;
    std::size_t pitch = 0;
  };
  End from;
  End to;
  std::size_t width;
  std::size_t height;
};

struct CopyAttributes {
  int access_order = 1;  // That of the stream.
  int source_hint_type = 0;
  int source_hint_id = 0;
  int destination_hint_type = 0;
  int destination_hint_id = 0;
  unsigned flags = 0;
};

struct Api {
  LibraryFunctions library;

  int (*PointerGetAttributes)(unsigned, const Attribute*, void**,
                              const void*) = library.needed("cuPointerGetAttributes");
  int (*PointerSetAttribute)(const void*, Attribute, const void*) = library.needed("cuPointerSetAttribute");
  int (*DeviceGet)(int*, int) = library.needed("cuDeviceGet");
  int (*DevicePrimaryCtxRetain)(void**, int) = library.needed("cuDevicePrimaryCtxRetain");
  int (*CtxPushCurrent)(void*) = library.needed("cuCtxPushCurrent_v2");
  int (*CtxPopCurrent)(void**) = library.needed("cuCtxPopCurrent_v2");
  int (*CtxGetId)(void*, unsigned long long*) = library.needed("cuCtxGetId");
  int (*ThreadExchangeStreamCaptureMode)(int*) = library.needed("cuThreadExchangeStreamCaptureMode");
  int (*MemHostRegister)(void*, std::size_t, unsigned) = library.needed("cuMemHostRegister_v2");
  int (*StreamCreate)(void**, unsigned) = library.needed("cuStreamCreate");
  int (*StreamSynchronize)(void*) = library.needed("cuStreamSynchronize");
  int (*MemcpyAsync)(void*, const void*, std::size_t, void*) = library.needed("cuMemcpyAsync");
  int (*Memcpy2DAsync)(const Copy2D*, void*) = library.needed("cuMemcpy2DAsync_v2");

  // From CUDA 13.0. The form of 12.8 also returns the index of a failed copy.
  int (*MemcpyBatchAsync)(void**, void**, std::size_t*, std::size_t, CopyAttributes*, std::size_t*,
                          std::size_t, void*) = library.if_there("cuMemcpyBatchAsync_v2");
  int (*MemcpyBatchAsyncOf12)(void**, void**, std::size_t*, std::size_t, CopyAttributes*, std::size_t*,
                              std::size_t, std::size_t*, void*) = library.if_there("cuMemcpyBatchAsync");
};

}  // namespace carpool::runtime::cuda
