// A type map as nested loops, which can be entered at any byte. MPI_Pack moves whole elements only, and one
// element may be far larger than the staging memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace carpool {

// `count` units, `stride` apart. A unit is a run of bytes, or else a list of parts.
struct Shape {
  std::ptrdiff_t offset = 0;
  std::size_t count = 1;
  std::ptrdiff_t stride = 0;
  std::size_t unit_bytes = 0;
  std::shared_ptr<const std::vector<Shape>> parts{};
  std::size_t packed_start = 0;  // Within the list that holds this shape.

  static Shape run(std::size_t bytes) { return {0, 1, 0, bytes}; }

  std::size_t bytes() const { return count * unit_bytes; }
  bool is_run() const { return count == 1 && !parts; }

  Shape shifted(std::ptrdiff_t distance) const;
  Shape repeated(std::size_t times, std::ptrdiff_t distance) const;
  // The same bytes as a single unit.
  Shape as_unit() const;
};

// Shapes one after another.
class ShapeList {
 public:
  void add(Shape shape);
  Shape finish() &&;

 private:
  std::vector<Shape> parts_;
  std::size_t bytes_ = 0;
};

// Addresses are numbers here, because MPI_BOTTOM is null and offsets may be negative.
struct Runs {
  std::uintptr_t start;
  std::size_t bytes_each;
  std::ptrdiff_t stride;
  std::size_t count;
};

// Visits the runs that hold `bytes` packed bytes from `skip` on. It goes past the shape's count if asked to,
// so that one shape serves any number of elements.
template <typename Visit>
// NOLINTNEXTLINE(misc-no-recursion): as deep as the user's type is nested
void for_each_run(const Shape& shape, std::uintptr_t origin, std::size_t skip, std::size_t bytes,
                  Visit& visit) {
  const auto stride = static_cast<std::uintptr_t>(shape.stride);
  std::uintptr_t unit = origin + static_cast<std::uintptr_t>(shape.offset) + skip / shape.unit_bytes * stride;
  for (skip %= shape.unit_bytes; bytes > 0; skip = 0) {
    std::size_t units = 1;
    std::size_t taken = std::min(bytes, shape.unit_bytes - skip);
    if (shape.parts) {
      const auto starts_after = [](std::size_t place, const Shape& part) {
        return place < part.packed_start;
      };
      auto part = std::upper_bound(shape.parts->begin(), shape.parts->end(), skip, starts_after) - 1;
      for (std::size_t place = skip; place < skip + taken; ++part) {
        const std::size_t end = std::min(skip + taken, part->packed_start + part->bytes());
        for_each_run(*part, unit, place - part->packed_start, end - place, visit);
        place = end;
      }
    } else {
      if (skip == 0) units = bytes / taken;
      visit(Runs{unit + skip, taken, shape.stride, units});
      taken *= units;
    }
    bytes -= taken;
    unit += units * stride;
  }
}

}  // namespace carpool
