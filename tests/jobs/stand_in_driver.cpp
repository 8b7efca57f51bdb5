// Stands in for the drivers of CUDA, HIP and Level Zero, by the name of its file. It has two devices. Their
// memory faults when the host touches it, a copy happens only when its stream is synchronised, and a call
// that the real driver would refuse, or that copies on the default stream, fails.
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

namespace {

constexpr int kInvalid = 1;

enum class Kind : std::uint8_t { device, managed, pinned, pooled };

struct Allocation {
  std::size_t bytes;
  char* contents;
  Kind kind;
  int device;
  const char* start = nullptr;
  bool syncs_memops = false;
};

struct Context {
  int device;
  unsigned long long id;
};

struct Stream {
  unsigned long long context_id;
  std::vector<std::function<void()>> copies{};
};

std::mutex mutex;
std::map<const char*, Allocation> allocations;
std::array<Context, 2> contexts{Context{0, 1}, Context{1, 2}};
thread_local std::vector<Context*> current{nullptr};
Stream default_stream{0};
thread_local int last_hip_error = 0;
std::atomic<int> locating_error = 0;
std::atomic<long> transfers = 0;
std::atomic<long> unpinned_transfers = 0;

// With `contents` moved to the address.
std::pair<bool, Allocation> find(const void* address, std::size_t bytes = 1) {
  const std::lock_guard lock(mutex);
  auto after = allocations.upper_bound(static_cast<const char*>(address));
  if (after == allocations.begin()) return {};
  auto [start, allocation] = *--after;
  const auto offset = static_cast<std::size_t>(static_cast<const char*>(address) - start);
  allocation.contents += offset;
  allocation.start = start;
  return {offset + bytes <= allocation.bytes, allocation};
}

int allocate(void** start, std::size_t bytes, Kind kind) {
  const int file = memfd_create("device", 0);
  if (current.back() == nullptr || ftruncate(file, static_cast<off_t>(bytes)) != 0) return kInvalid;
  void* contents = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  *start = kind == Kind::pinned ? contents : mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file, 0);
  close(file);
  const std::lock_guard lock(mutex);
  allocations[static_cast<char*>(*start)] = {bytes, static_cast<char*>(contents), kind,
                                             current.back()->device};
  return 0;
}

// A range that leaves its allocation stays as it is, and faults.
int enqueue(void* to, const void* from, std::size_t bytes, Stream* stream) {
  if (stream == nullptr || current.back() == nullptr || stream->context_id != current.back()->id)
    return kInvalid;
  const auto [is_target, target] = find(to, bytes);
  const auto [is_source, source] = find(from, bytes);
  for (const auto& [is_known, end] : {std::pair(is_target, target), {is_source, source}}) {
    if (is_known && end.kind != Kind::pinned && end.device != current.back()->device) return kInvalid;
  }
  if (!is_target || !is_source) ++unpinned_transfers;
  stream->copies.emplace_back([to = is_target ? target.contents : to,
                               from = is_source ? source.contents : from,
                               bytes] { std::memcpy(to, from, bytes); });
  return 0;
}

int enqueue_rows(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                 std::size_t height, Stream* stream) {
  ++transfers;
  const auto is_refused = [&](const void* start, std::size_t pitch) {
    return pitch < width || find(start).first != find(start, (height - 1) * pitch + width).first;
  };
  int result = is_refused(to, to_pitch) || is_refused(from, from_pitch) ? kInvalid : 0;
  for (std::size_t row = 0; row < height && result == 0; ++row)
    result = enqueue(static_cast<char*>(to) + row * to_pitch,
                     static_cast<const char*>(from) + row * from_pitch, width, stream);
  return result;
}

}  // namespace

extern "C" {

long stand_in_transfers() { return transfers; }
long stand_in_unpinned_transfers() { return unpinned_transfers; }
void* stand_in_current_context() { return current.back(); }
// As cudaDeviceReset does, this ends the context's streams and keeps its handle.
void stand_in_reset_context() { current.back()->id += 2; }
int stand_in_allocate_from_pool(void** start, std::size_t bytes) {
  return allocate(start, bytes, Kind::pooled);
}
bool stand_in_syncs_memops(void* address) { return find(address).second.syncs_memops; }
// As cudaMemset does, this returns before it has ended, unless the allocation is marked.
void stand_in_memset(void* address, int value, std::size_t bytes) {
  const Allocation allocation = find(address).second;
  const auto fill = [contents = allocation.contents, value, bytes] { std::memset(contents, value, bytes); };
  allocation.syncs_memops ? fill() : void(default_stream.copies.emplace_back(fill));
}
void stand_in_set_last_hip_error(int error) { last_hip_error = error; }
void stand_in_fail_to_locate(int error) { locating_error = error; }
// For an MPI that would know how to reach it.
void stand_in_open_to_host(void* start) { mprotect(start, find(start).second.bytes, PROT_READ | PROT_WRITE); }

// CUDA

int cuInit(unsigned /*flags*/) { return 0; }
int cuDeviceGetCount(int* count) { return *count = 2, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDevicePrimaryCtxRetain(Context** context, int device) { return *context = &contexts.at(device), 0; }
int cuCtxSetCurrent(Context* context) { return current.back() = context, 0; }
int cuCtxPushCurrent_v2(Context* context) {
  return current.push_back(context), context != nullptr ? 0 : kInvalid;
}
int cuCtxPopCurrent_v2(Context** context) { return *context = current.back(), current.pop_back(), 0; }
int cuCtxGetId(const Context* context, unsigned long long* id) { return *id = context->id, 0; }
int cuThreadExchangeStreamCaptureMode(int* mode) {
  static thread_local int own = 0;
  return std::swap(own, *mode), 0;
}

int cuMemAlloc_v2(void** start, std::size_t bytes) { return allocate(start, bytes, Kind::device); }
int cuMemAllocManaged(void** start, std::size_t bytes, unsigned /*flags*/) {
  return allocate(start, bytes, Kind::managed);
}
int cuMemAllocHost_v2(void** start, std::size_t bytes) { return allocate(start, bytes, Kind::pinned); }
int cuMemFree_v2(void* start) {
  const std::lock_guard lock(mutex);
  const Allocation allocation = allocations.extract(static_cast<char*>(start)).mapped();
  munmap(allocation.contents, allocation.bytes);
  return start == allocation.contents ? 0 : munmap(start, allocation.bytes);
}
int cuMemFreeHost(void* start) { return cuMemFree_v2(start); }
int cuMemHostRegister_v2(void* start, std::size_t bytes, unsigned /*flags*/) {
  const std::lock_guard lock(mutex);
  return allocations
                 .try_emplace(static_cast<char*>(start),
                              Allocation{bytes, static_cast<char*>(start), Kind::pinned, 0})
                 .second
             ? 0
             : kInvalid;
}

int cuPointerGetAttributes(unsigned count, const int* attributes, void** answers, const void* address) {
  const auto [is_known, allocation] = find(address);
  for (unsigned index = 0; index < count; ++index) {
    const int type = allocation.kind == Kind::pinned ? 1 : 2;
    const std::map<int, int> numbers{{2, type},
                                     {6, allocation.syncs_memops},
                                     {8, allocation.kind == Kind::managed},
                                     {9, allocation.device}};
    if (attributes[index] == 1) {
      *static_cast<Context**>(answers[index]) =
          is_known && allocation.kind != Kind::pooled ? &contexts.at(allocation.device) : nullptr;
    } else if (attributes[index] == 11) {
      *static_cast<const void**>(answers[index]) = is_known ? allocation.start : nullptr;
    } else if (attributes[index] == 12) {
      *static_cast<std::size_t*>(answers[index]) = is_known ? allocation.bytes : 0;
    } else {
      *static_cast<int*>(answers[index]) = is_known ? numbers.at(attributes[index]) : 0;
    }
  }
  return locating_error;
}
int cuPointerSetAttribute(const unsigned* value, int attribute, const void* address) {
  const auto [is_known, allocation] = find(address);
  if (!is_known || attribute != 6 || current.back() == nullptr || allocation.kind == Kind::pooled)
    return kInvalid;
  const std::lock_guard lock(mutex);
  return allocations.at(allocation.start).syncs_memops = *value != 0, 0;
}

int cuStreamCreate(Stream** stream, unsigned flags) {
  return flags == 1 && current.back() != nullptr ? (*stream = new Stream{current.back()->id}, 0) : kInvalid;
}
int cuStreamSynchronize(Stream* stream) {
  if (reinterpret_cast<std::uintptr_t>(stream) <= 1) stream = &default_stream;
  for (const std::function<void()>& copy : stream->copies) copy();
  return stream->copies.clear(), 0;
}
int cuMemcpyAsync(void* to, const void* from, std::size_t bytes, Stream* stream) {
  return enqueue_rows(to, bytes, from, bytes, bytes, 1, stream);
}

// The words of a CUDA_MEMCPY2D, which has unified addresses.
int cuMemcpy2DAsync_v2(const std::size_t* words, Stream* stream) {
  if (static_cast<int>(words[2]) != 4 || static_cast<int>(words[9]) != 4) return kInvalid;
  return enqueue_rows(reinterpret_cast<void*>(words[11]), words[13], reinterpret_cast<void*>(words[4]),
                      words[6], words[14], words[15], stream);
}

#ifdef WITH_BATCHES
int cuMemcpyBatchAsync_v2(void** to, void** from, const std::size_t* bytes, std::size_t count,
                          const int* attributes, const std::size_t* firsts, std::size_t kinds,
                          Stream* stream) {
  ++transfers;
  int result = kinds == 1 && firsts[0] == 0 && attributes[0] == 1 ? 0 : kInvalid;
  for (std::size_t index = 0; index < count && result == 0; ++index)
    result = enqueue(to[index], from[index], bytes[index], stream);
  return result;
}
#endif

// HIP

int hipRuntimeGetVersion(int* version) { return *version = 60'200'000, 0; }
int hipGetDevice(int* device) { return *device = current.back() != nullptr ? current.back()->device : 0, 0; }
int hipPeekAtLastError() { return last_hip_error; }
int hipGetLastError() { return std::exchange(last_hip_error, 0); }
int hipThreadExchangeStreamCaptureMode(int* mode) { return cuThreadExchangeStreamCaptureMode(mode); }
int hipSetDevice(int device) { return cuCtxSetCurrent(&contexts.at(device)); }
int hipHostRegister(void* start, std::size_t bytes, unsigned flags) {
  return cuMemHostRegister_v2(start, bytes, flags);
}
int hipStreamCreateWithFlags(Stream** stream, unsigned flags) { return cuStreamCreate(stream, flags); }
int hipStreamSynchronize(Stream* stream) { return cuStreamSynchronize(stream); }
int hipPointerGetAttributes(int* type_and_device, const void* address) {
  last_hip_error = 0;
  const auto [is_known, allocation] = find(address);
  type_and_device[0] = is_known ? std::array{2, 3, 1, 2}.at(static_cast<std::size_t>(allocation.kind)) : 0;
  return type_and_device[1] = allocation.device, 0;
}
int hipMemGetAddressRange(const void** start, std::size_t* bytes, const void* address) {
  const auto [is_known, allocation] = find(address);
  return *start = allocation.start, *bytes = allocation.bytes, is_known ? 0 : kInvalid;
}
int hipMemcpyAsync(void* to, const void* from, std::size_t bytes, int /*way*/, Stream* stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}
int hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                     std::size_t width, std::size_t height, int /*way*/, Stream* stream) {
  return enqueue_rows(to, to_pitch, from, from_pitch, width, height, stream);
}

// Level Zero, in which a device and its command lists are both a Context here.

int zeDriverGet(std::uint32_t* count, void** /*drivers*/) { return *count = 1, 0; }
int zeDeviceGet(void* /*driver*/, std::uint32_t* /*count*/, Context** devices) {
  return *devices = contexts.data(), 0;
}
int zeContextCreate(void* /*driver*/, const int* structure, void** context) {
  return *context = &contexts, *structure == 0xd ? 0 : kInvalid;
}
int zeMemGetAllocProperties(void* /*context*/, const void* address, int* words, Context** device) {
  const auto [is_known, allocation] = find(address);
  words[4] = is_known ? std::array{2, 3, 1, 2}.at(static_cast<std::size_t>(allocation.kind)) : 0;
  return *device = &contexts.at(allocation.device), 0;
}
int zeMemGetAddressRange(void* /*context*/, const void* address, const void** start, std::size_t* bytes) {
  return hipMemGetAddressRange(start, bytes, address);
}
int zeCommandListCreateImmediate(void* /*context*/, Context* device, const int* words, Context** list) {
  return *list = device, words[7] == 1 ? 0 : kInvalid;
}
int zeCommandListAppendMemoryCopyRegion(Context* list, void* to, const std::uint32_t* region,
                                        std::uint32_t to_pitch, std::uint32_t /*slice*/, const void* from,
                                        const void* /*region*/, std::uint32_t from_pitch) {
  Stream stream{list->id};
  current.push_back(list);
  const int result = enqueue_rows(to, to_pitch, from, from_pitch, region[3], region[4], &stream);
  current.pop_back();
  return result + cuStreamSynchronize(&stream);
}
int zeCommandListAppendMemoryCopy(Context* list, void* to, const void* from, std::size_t bytes) {
  const std::array<std::uint32_t, 6> region{0, 0, 0, static_cast<std::uint32_t>(bytes), 1, 0};
  return zeCommandListAppendMemoryCopyRegion(list, to, region.data(), region[3], 0, from, region.data(),
                                             region[3]);
}

}  // extern "C"
