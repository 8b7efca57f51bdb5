// Copies run in the buffer's own context, on a stream that does not wait for the program's default stream.
// Nothing here allocates or frees device memory, or loads a module, since those may wait for running kernels.
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/non_movable.h"
#include "common/sys/library_functions.h"
#include "runtime/memory/gpu/driver.h"

namespace carpool::runtime {

namespace cuda {

// The part of CUDA's driver API that Carpool uses, as cuda.h of 12.9 and 13 declares it. Device addresses are
// pointers here, which have the size of a CUdeviceptr and are passed like one.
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

}  // namespace cuda

namespace {

class CudaDriver final : public GpuDriver {
 public:
  explicit CudaDriver(const cuda::Api& api) : api_(api) {}

  DeviceLocation locate(const void* address) override {
    static constexpr std::array kAsked{cuda::context, cuda::memory_type, cuda::is_managed,
                                       cuda::device_ordinal};
    DeviceLocation location{.driver = this};
    unsigned type = 0;
    unsigned is_managed = 0;
    std::array<void*, kAsked.size()> values{&location.context, &type, &is_managed, &location.device};
    const int result = api_.PointerGetAttributes(kAsked.size(), kAsked.data(), values.data(), address);
    if (result != cuda::success)
      return {.is_known = result == cuda::not_initialized || result == cuda::deinitialized ||
                          result == cuda::stub_library || result == cuda::no_device};
    // On some devices the host may not touch managed memory while any kernel runs.
    if (is_managed != 0) location.kind = MemoryKind::managed;
    if (is_managed == 0 && type != 0 && type != cuda::host) location.kind = MemoryKind::device;
    return location;
  }

  // cudaMemcpy and cudaMemset may return before they are complete, unless the allocation has the SYNC_MEMOPS
  // attribute. Setting it does not affect those already running, and memory from cuMemCreate refuses it.
  Allocation prepare(const DeviceLocation& location, const void* address) override {
    static constexpr std::array kAsked{cuda::range_start, cuda::range_size, cuda::sync_memops};
    Allocation found = Allocation::unknown();
    unsigned is_synchronous = 0;
    std::array<void*, kAsked.size()> values{&found.start, &found.bytes, &is_synchronous};
    api_.PointerGetAttributes(kAsked.size(), kAsked.data(), values.data(), address);
    if (constexpr unsigned kOn = 1; is_synchronous == 0) {
      const ContextGuard guard(api_, context_of(location));
      api_.PointerSetAttribute(&kOn, cuda::sync_memops, address);
      check_driver(api_.StreamSynchronize(reinterpret_cast<void*>(cuda::kLegacyStream)),
                   "cuStreamSynchronize");
    }
    return found;
  }

  void pin(const DeviceLocation& location, std::span<std::byte> memory) override {
    const ContextGuard guard(api_, context_of(location));
    api_.MemHostRegister(memory.data(), memory.size(), cuda::kPinnedForAllContexts);
  }

  void copy(const DeviceLocation& location, Direction direction, std::span<const DeviceRuns> all) override {
    void* context = context_of(location);
    const ContextGuard guard(api_, context);
    // A new context may get the handle of one that was destroyed with its streams, but never its id.
    unsigned long long id = 0;
    check_driver(api_.CtxGetId(context, &id), "cuCtxGetId");
    const auto make_stream = [this] {
      void* stream = nullptr;
      check_driver(api_.StreamCreate(&stream, cuda::kNonBlockingStream), "cuStreamCreate");
      return stream;
    };
    streams_.with_one(id, make_stream, [&](void* stream) {
      if (all.size() > 1 && (api_.MemcpyBatchAsync != nullptr || api_.MemcpyBatchAsyncOf12 != nullptr)) {
        start_in_batches(direction, all, stream);
      } else {
        for (const DeviceRuns& runs : all) start(direction, runs, stream);
      }
      check_driver(api_.StreamSynchronize(stream), "cuStreamSynchronize");
    });
  }

 private:
  // Without the relaxed mode, our calls would spoil a graph that the program is capturing.
  class ContextGuard : NonMovable {
   public:
    ContextGuard(const cuda::Api& api, void* context) : api_(api) {
      check_driver(api.CtxPushCurrent(context), "cuCtxPushCurrent");
      api.ThreadExchangeStreamCaptureMode(&mode_);
    }
    ~ContextGuard() {
      api_.ThreadExchangeStreamCaptureMode(&mode_);
      void* ours = nullptr;
      api_.CtxPopCurrent(&ours);
    }

   private:
    const cuda::Api& api_;
    int mode_ = cuda::kRelaxedCapture;
  };

  struct Batch {
    std::vector<void*> to;
    std::vector<void*> from;
    std::vector<std::size_t> bytes;
  };

  // Memory from a pool, or that was mapped by hand, belongs to no context.
  void* context_of(const DeviceLocation& location) {
    if (location.context != nullptr) return location.context;
    const std::lock_guard lock(mutex_);
    void*& primary = primary_contexts_[location.device];
    if (int device = 0; primary == nullptr) {
      check_driver(api_.DeviceGet(&device, location.device), "cuDeviceGet");
      check_driver(api_.DevicePrimaryCtxRetain(&primary, device), "cuDevicePrimaryCtxRetain");
    }
    return primary;
  }

  void start(Direction direction, const DeviceRuns& runs, void* stream) const {
    const DeviceRuns::Ends ends = runs.ends(direction);
    if (runs.count == 1)
      return check_driver(api_.MemcpyAsync(ends.to, ends.from, runs.bytes_each, stream), "cuMemcpyAsync");
    const cuda::Copy2D copy{{.address = ends.from, .pitch = ends.from_stride},
                            {.address = ends.to, .pitch = ends.to_stride},
                            runs.bytes_each,
                            runs.count};
    check_driver(api_.Memcpy2DAsync(&copy, stream), "cuMemcpy2DAsync");
  }

  void start_in_batches(Direction direction, std::span<const DeviceRuns> all, void* stream) const {
    constexpr std::size_t kLargestBatch = 16384;
    Batch batch;
    for (const DeviceRuns& runs : all) {
      for (std::size_t run = 0; run < runs.count; ++run) {
        if (batch.to.size() == kLargestBatch) start(std::exchange(batch, {}), stream);
        batch.to.push_back(runs.ends(direction, run).to);
        batch.from.push_back(runs.ends(direction, run).from);
        batch.bytes.push_back(runs.bytes_each);
      }
    }
    start(std::move(batch), stream);
  }

  void start(Batch batch, void* stream) const {
    cuda::CopyAttributes attributes;
    std::size_t first = 0;
    std::size_t failed = 0;
    const auto call = [&](auto function, auto... rest) {
      return function(batch.to.data(), batch.from.data(), batch.bytes.data(), batch.to.size(), &attributes,
                      &first, 1, rest...);
    };
    check_driver(api_.MemcpyBatchAsync != nullptr ? call(api_.MemcpyBatchAsync, stream)
                                                  : call(api_.MemcpyBatchAsyncOf12, &failed, stream),
                 "cuMemcpyBatchAsync");
  }

  cuda::Api api_;
  StreamPool streams_;
  std::mutex mutex_;
  std::map<int, void*> primary_contexts_;
};

}  // namespace

std::unique_ptr<GpuDriver> open_cuda(void* library) {
  const cuda::Api api{LibraryFunctions(library)};
  return api.library.has_all() ? std::make_unique<CudaDriver>(api) : nullptr;
}

}  // namespace carpool::runtime
