// The pinned host memory in which device blocks wait. A window is made when first needed, and kept.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/memory/gpu/driver.h"

namespace carpool::runtime {

class WindowPool {
 public:
  struct Window {
    std::span<std::byte> memory;
    bool is_pinned = false;
  };
  using Loan = std::unique_ptr<Window, std::function<void(Window*)>>;

  explicit WindowPool(std::size_t window_bytes) : window_bytes_(window_bytes) {}

  std::size_t window_bytes() const { return window_bytes_; }
  Loan borrow(const DevicePlace& place);

 private:
  std::size_t window_bytes_;
  std::mutex mutex_;
  std::vector<Window> idle_;
};

}  // namespace carpool::runtime
