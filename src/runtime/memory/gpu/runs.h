// The pieces of one transfer between a device and the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace carpool::runtime {

// Packing goes from the user's memory to ours, and so from a device to the host.
enum class Direction : std::uint8_t { pack, unpack };

// `count` runs of equal length: `stride` apart on the device, and contiguous on the host.
struct DeviceRuns {
  std::uintptr_t device;
  std::byte* host;
  std::size_t bytes_each;
  std::size_t stride;  // At least `bytes_each`.
  std::size_t count;

  std::byte* host_end() const { return host + bytes_each * count; }

  struct Ends {
    void* to;
    void* from;
    std::size_t to_stride;
    std::size_t from_stride;
  };
  Ends ends(Direction direction, std::size_t run = 0) const {
    void* there = reinterpret_cast<void*>(device + run * stride);
    void* here = host + run * bytes_each;
    return direction == Direction::pack ? Ends{here, there, bytes_each, stride}
                                        : Ends{there, here, stride, bytes_each};
  }
};

// All of memory, unless a driver knows better.
struct Allocation {
  void* start = nullptr;
  std::size_t bytes = SIZE_MAX;

  // No runs are coalesced in it.
  static constexpr Allocation unknown() { return {nullptr, 0}; }

  bool holds(std::uintptr_t address) const {
    return address - reinterpret_cast<std::uintptr_t>(start) < bytes;
  }
};

// Coalesces runs, so that the blocks of an Alltoall become one run, and evenly spaced runs one entry. It
// never does so across allocations, since a driver refuses such a copy.
class RunList {
 public:
  // Drivers refuse a larger pitch.
  static constexpr std::size_t kLargestStride = 1U << 30U;

  explicit RunList(std::function<Allocation(const void*)> allocation_of)
      : allocation_of_(std::move(allocation_of)) {}

  void add(std::uintptr_t device, std::byte* host, std::size_t bytes);
  std::vector<DeviceRuns> take();

 private:
  void end_run();

  std::function<Allocation(const void*)> allocation_of_;
  Allocation allocation_ = Allocation::unknown();
  std::vector<DeviceRuns> all_;
  std::size_t earlier_entries_ = 0;  // The entries that belong to other allocations.
  DeviceRuns open_{};
};

}  // namespace carpool::runtime
