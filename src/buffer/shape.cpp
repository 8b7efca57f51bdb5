#include "buffer/shape.h"

namespace carpool {

Shape Shape::shifted(std::ptrdiff_t distance) const {
  Shape moved = *this;
  moved.offset += distance;
  return moved;
}

Shape Shape::as_unit() const {
  if (count == 1) return *this;
  Shape only_part = *this;
  only_part.packed_start = 0;
  return {0, 1, 0, bytes(), std::make_shared<const std::vector<Shape>>(1, only_part)};
}

Shape Shape::repeated(std::size_t times, std::ptrdiff_t distance) const {
  if (times == 0 || bytes() == 0) return {};
  if (times == 1) return *this;
  if (is_run() && distance == static_cast<std::ptrdiff_t>(unit_bytes))
    return run(times * unit_bytes).shifted(offset);

  const bool continues = count > 1 && distance == static_cast<std::ptrdiff_t>(count) * stride;
  Shape loop = continues ? *this : as_unit();
  loop.count *= times;
  if (!continues) loop.stride = distance;
  return loop;
}

void ShapeList::add(Shape shape) {
  if (shape.bytes() == 0) return;
  shape.packed_start = bytes_;
  bytes_ += shape.bytes();
  if (!parts_.empty() && parts_.back().is_run() && shape.is_run() &&
      parts_.back().offset + static_cast<std::ptrdiff_t>(parts_.back().unit_bytes) == shape.offset) {
    parts_.back().unit_bytes += shape.unit_bytes;
  } else {
    parts_.push_back(std::move(shape));
  }
}

Shape ShapeList::finish() && {
  if (parts_.size() <= 1) return parts_.empty() ? Shape{} : parts_.front();
  return {0, 1, 0, bytes_, std::make_shared<const std::vector<Shape>>(std::move(parts_))};
}

}  // namespace carpool
