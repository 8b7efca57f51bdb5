// Pinned bounce buffers for blocks in device memory. Each is allocated when first needed, and then reused.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/memory/gpu/driver.h"

namespace carpool::runtime {

class BouncePool {
 public:
  struct BounceBuffer {
    std::span<std::byte> memory;
    bool is_pinned = false;
  };
  using Handle = std::unique_ptr<BounceBuffer, std::function<void(BounceBuffer*)>>;

  explicit BouncePool(std::size_t buffer_bytes) : buffer_bytes_(buffer_bytes) {}

  std::size_t buffer_bytes() const { return buffer_bytes_; }
  Handle acquire(const DeviceLocation& location);

 private:
  std::size_t buffer_bytes_;
  std::mutex mutex_;
  std::vector<BounceBuffer> idle_;
};

}  // namespace carpool::runtime
