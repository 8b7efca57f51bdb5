#pragma once

namespace carpool {

// The base of types that others point into, which may therefore be neither copied nor moved.
class NonMovable {
 public:
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;

 protected:
  NonMovable() = default;
  ~NonMovable() = default;
};

}  // namespace carpool
