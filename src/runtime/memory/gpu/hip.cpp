// HIP, from ROCm 6, which renumbered the kinds of memory. It has not run on a GPU, and is off by default.
#include "common/non_movable.h"
#include "common/sys/library_functions.h"
#include "runtime/memory/gpu/driver.h"

namespace carpool::runtime {
namespace hip {

constexpr int kRocm6 = 60'000'000;
constexpr unsigned kNonBlockingStream = 1;
constexpr unsigned kPinnedForAllDevices = 1;
constexpr int kRelaxedCapture = 2;
constexpr int kDirectionByAddress = 4;

struct PointerAttributes {
  enum Type : int { unregistered = 0, host = 1, managed = 3 };

  Type type;
  int device;
  void* device_pointer;
  void* host_pointer;
  int is_managed;
  unsigned flags;
};

struct Api {
  LibraryFunctions library;

  int (*RuntimeGetVersion)(int*) = library.needed("hipRuntimeGetVersion");
  int (*PointerGetAttributes)(PointerAttributes*, const void*) = library.needed("hipPointerGetAttributes");
  int (*MemGetAddressRange)(void**, std::size_t*, const void*) = library.needed("hipMemGetAddressRange");
  int (*PeekAtLastError)() = library.needed("hipPeekAtLastError");
  int (*GetLastError)() = library.needed("hipGetLastError");
  int (*ThreadExchangeStreamCaptureMode)(int*) = library.needed("hipThreadExchangeStreamCaptureMode");
  int (*GetDevice)(int*) = library.needed("hipGetDevice");
  int (*SetDevice)(int) = library.needed("hipSetDevice");
  int (*HostRegister)(void*, std::size_t, unsigned) = library.needed("hipHostRegister");
  int (*StreamCreateWithFlags)(void**, unsigned) = library.needed("hipStreamCreateWithFlags");
  int (*StreamSynchronize)(void*) = library.needed("hipStreamSynchronize");
  int (*MemcpyAsync)(void*, const void*, std::size_t, int, void*) = library.needed("hipMemcpyAsync");
  int (*Memcpy2DAsync)(void*, std::size_t, const void*, std::size_t, std::size_t, std::size_t, int,
                       void*) = library.needed("hipMemcpy2DAsync");
};

}  // namespace hip

namespace {

class HipDriver final : public GpuDriver {
 public:
  explicit HipDriver(const hip::Api& api) : api_(api) {}

  DeviceLocation locate(const void* address) override {
    hip::PointerAttributes found{};
    // Any other call would wipe out an error that the program has yet to read.
    if (api_.PeekAtLastError() != 0) return {.is_known = false};
    if (!succeeds(api_.PointerGetAttributes(&found, address))) return {.is_known = false};
    if (found.is_managed != 0 || found.type == hip::PointerAttributes::managed)
      return {MemoryKind::managed, true, this, nullptr, found.device};
    if (found.type <= hip::PointerAttributes::host) return {};
    return {MemoryKind::device, true, this, nullptr, found.device};
  }

  // hipMemset and a hipMemcpy within a device return before they have ended.
  Allocation prepare(const DeviceLocation& location, const void* address) override {
    const ContextGuard guard(api_, location.device);
    check_driver(api_.StreamSynchronize(nullptr), "hipStreamSynchronize");
    Allocation found;
    return succeeds(api_.MemGetAddressRange(&found.start, &found.bytes, address)) ? found
                                                                                  : Allocation::unknown();
  }

  void pin(const DeviceLocation& location, std::span<std::byte> memory) override {
    const ContextGuard guard(api_, location.device);
    succeeds(api_.HostRegister(memory.data(), memory.size(), hip::kPinnedForAllDevices));
  }

  void copy(const DeviceLocation& location, Direction direction, std::span<const DeviceRuns> all) override {
    const ContextGuard guard(api_, location.device);
    const auto make_stream = [this] {
      void* stream = nullptr;
      check_driver(api_.StreamCreateWithFlags(&stream, hip::kNonBlockingStream), "hipStreamCreateWithFlags");
      return stream;
    };
    streams_.with_one(location.device, make_stream, [&](void* stream) {
      for (const DeviceRuns& runs : all) {
        const auto [to, from, to_stride, from_stride] = runs.ends(direction);
        check_driver(runs.count == 1
                         ? api_.MemcpyAsync(to, from, runs.bytes_each, hip::kDirectionByAddress, stream)
                         : api_.Memcpy2DAsync(to, to_stride, from, from_stride, runs.bytes_each, runs.count,
                                              hip::kDirectionByAddress, stream),
                     "hipMemcpyAsync");
      }
      check_driver(api_.StreamSynchronize(stream), "hipStreamSynchronize");
    });
  }

 private:
  // The program must not find a failure of ours as its last error.
  bool succeeds(int result) const {
    if (result != 0) api_.GetLastError();
    return result == 0;
  }

  // Without the relaxed mode, our calls would spoil a graph that the program is capturing.
  class ContextGuard : NonMovable {
   public:
    ContextGuard(const hip::Api& api, int device) : api_(api) {
      check_driver(api.GetDevice(&callers_), "hipGetDevice");
      check_driver(api.SetDevice(device), "hipSetDevice");
      api.ThreadExchangeStreamCaptureMode(&mode_);
    }
    ~ContextGuard() {
      api_.ThreadExchangeStreamCaptureMode(&mode_);
      api_.SetDevice(callers_);
    }

   private:
    const hip::Api& api_;
    int callers_ = 0;
    int mode_ = hip::kRelaxedCapture;
  };

  hip::Api api_;
  StreamPool streams_;
};

}  // namespace

std::unique_ptr<GpuDriver> open_hip(void* library) {
  const hip::Api api{LibraryFunctions(library)};
  int version = 0;
  const bool is_usable =
      api.library.has_all() && api.RuntimeGetVersion(&version) == 0 && version >= hip::kRocm6;
  return is_usable ? std::make_unique<HipDriver>(api) : nullptr;
}

}  // namespace carpool::runtime
