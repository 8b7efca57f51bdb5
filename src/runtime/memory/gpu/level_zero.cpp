// Level Zero. It has not run on a GPU, and is off by default. The program's context is not known to us, so
// this counts on Intel's driver, in which one context may ask about and copy the memory of another.
#include "common/sys/library_functions.h"
#include "runtime/memory/gpu/driver.h"

namespace carpool::runtime {
namespace ze {

struct ContextDescription {
  int structure = 0xd;
  const void* next = nullptr;
  std::uint32_t flags = 0;
};

struct QueueDescription {
  int structure = 0xe;
  const void* next = nullptr;
  std::uint32_t ordinal = 0;
  std::uint32_t index = 0;
  std::uint32_t flags = 0;
  int mode = 1;  // Each command returns when it is done.
  int priority = 0;
};

struct AllocationProperties {
  enum Type : int { unknown, host, device, shared };

  int structure = 0x17;
  void* next = nullptr;
  Type type = unknown;
  std::uint64_t id = 0;
  std::uint64_t page_size = 0;
};

struct Region {
  std::uint32_t x = 0;
  std::uint32_t y = 0;
  std::uint32_t z = 0;
  std::uint32_t width = 0;
  std::uint32_t height = 0;
  std::uint32_t depth = 0;
};

struct Api {
  LibraryFunctions library;

  int (*DriverGet)(std::uint32_t*, void**) = library.needed("zeDriverGet");
  int (*DeviceGet)(void*, std::uint32_t*, void**) = library.needed("zeDeviceGet");
  int (*ContextCreate)(void*, const ContextDescription*, void**) = library.needed("zeContextCreate");
  int (*MemGetAllocProperties)(void*, const void*, AllocationProperties*,
                               void**) = library.needed("zeMemGetAllocProperties");
  int (*MemGetAddressRange)(void*, const void*, void**,
                            std::size_t*) = library.needed("zeMemGetAddressRange");
  int (*CommandListCreateImmediate)(void*, void*, const QueueDescription*,
                                    void**) = library.needed("zeCommandListCreateImmediate");
  int (*CommandListAppendMemoryCopy)(void*, void*, const void*, std::size_t, void*, std::uint32_t,
                                     void**) = library.needed("zeCommandListAppendMemoryCopy");
  int (*CommandListAppendMemoryCopyRegion)(void*, void*, const Region*, std::uint32_t, std::uint32_t,
                                           const void*, const Region*, std::uint32_t, std::uint32_t, void*,
                                           std::uint32_t,
                                           void**) = library.needed("zeCommandListAppendMemoryCopyRegion");
};

}  // namespace ze

namespace {

// A location's `context` is its device handle.
class LevelZeroDriver final : public GpuDriver {
 public:
  explicit LevelZeroDriver(const ze::Api& api) : api_(api) {}

  DeviceLocation locate(const void* address) override {
    ze::AllocationProperties found;
    void* device = nullptr;
    if (!has_context() || api_.MemGetAllocProperties(context_, address, &found, &device) != 0)
      return {.is_known = false};
    if (found.type <= ze::AllocationProperties::host) return {};
    // Shared memory need not be any device's.
    return {found.type == ze::AllocationProperties::device ? MemoryKind::device : MemoryKind::managed, true,
            this, device != nullptr ? device : first_device_};
  }

  Allocation prepare(const DeviceLocation& /*location*/, const void* address) override {
    Allocation found;
    return api_.MemGetAddressRange(context_, address, &found.start, &found.bytes) == 0
               ? found
               : Allocation::unknown();
  }

  // The core API cannot pin what it has not allocated.
  void pin(const DeviceLocation& /*location*/, std::span<std::byte> /*memory*/) override {}

  void copy(const DeviceLocation& location, Direction direction, std::span<const DeviceRuns> all) override {
    const auto make_list = [&] {
      const ze::QueueDescription queue;
      void* list = nullptr;
      check_driver(api_.CommandListCreateImmediate(context_, location.context, &queue, &list),
                   "zeCommandListCreateImmediate");
      return list;
    };
    lists_.with_one(reinterpret_cast<std::uintptr_t>(location.context), make_list, [&](void* list) {
      for (const DeviceRuns& runs : all)
        check_driver(append(list, direction, runs), "zeCommandListAppendMemoryCopy");
    });
  }

 private:
  // Until the program has called zeInit there is no driver, so it is asked for again each time.
  bool has_context() {
    const std::lock_guard lock(mutex_);
    if (context_ != nullptr) return true;
    std::uint32_t drivers = 0;
    std::uint32_t devices = 1;
    void* driver = nullptr;
    const ze::ContextDescription description;
    // With several drivers, the memory of the others would pass for the host's.
    return api_.DriverGet(&drivers, nullptr) == 0 && drivers == 1 && api_.DriverGet(&drivers, &driver) == 0 &&
           api_.DeviceGet(driver, &devices, &first_device_) == 0 &&
           api_.ContextCreate(driver, &description, &context_) == 0;
  }

  int append(void* list, Direction direction, const DeviceRuns& runs) const {
    const auto [to, from, to_stride, from_stride] = runs.ends(direction);
    if (runs.count == 1)
      return api_.CommandListAppendMemoryCopy(list, to, from, runs.bytes_each, nullptr, 0, nullptr);
    const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
    const ze::Region region{.width = narrow(runs.bytes_each), .height = narrow(runs.count)};
    return api_.CommandListAppendMemoryCopyRegion(list, to, &region, narrow(to_stride), 0, from, &region,
                                                  narrow(from_stride), 0, nullptr, 0, nullptr);
  }

  ze::Api api_;
  StreamPool lists_;
  std::mutex mutex_;
  void* context_ = nullptr;
  void* first_device_ = nullptr;
};

}  // namespace

std::unique_ptr<GpuDriver> open_level_zero(void* library) {
  const ze::Api api{LibraryFunctions(library)};
  // From 1.10 a program has either zeDriverGet or zeInitDrivers, and using both is undefined.
  if (api.library.if_there("zeInitDrivers").address != nullptr) return nullptr;
  return api.library.has_all() ? std::make_unique<LevelZeroDriver>(api) : nullptr;
}

}  // namespace carpool::runtime
