#include "runtime/memory/dataloop.h"

namespace carpool::runtime {

Dataloop Dataloop::shifted(std::ptrdiff_t distance) const {
  Dataloop moved = *this;
  moved.offset += distance;
  return moved;
}

Dataloop Dataloop::as_unit() const {
  if (count == 1) return *this;
  DataloopList list(1);
  list.add(*this);
  return std::move(list).finish_as_unit();
}

Dataloop Dataloop::repeated(std::size_t times, std::ptrdiff_t distance) const {
  if (times == 0 || bytes() == 0) return {};
  if (times == 1) return *this;
  if (is_run() && distance == static_cast<std::ptrdiff_t>(unit_bytes))
    return run(times * unit_bytes).shifted(offset);

  const bool continues = count > 1 && distance == static_cast<std::ptrdiff_t>(count) * stride;
  Dataloop loop = continues ? *this : as_unit();
  loop.count *= times;
  if (!continues) loop.stride = distance;
  return loop;
}

void DataloopList::add(const Dataloop& shape, std::ptrdiff_t shift) {
  if (shape.bytes() == 0) return;
  bytes_ += shape.bytes();
  std::vector<Parts::Part>& parts = parts_->in_order;
  if (!shape.is_run()) {
    parts.push_back({shift, bytes_, &parts_->loops.emplace_front(shape)});
    return;
  }
  const std::ptrdiff_t start = shape.offset + shift;
  if (!parts.empty() && parts.back().loop == nullptr && end_of_last_run_ == start) {
    parts.back().packed_end = bytes_;
  } else {
    parts.push_back({start, bytes_, nullptr});
  }
  end_of_last_run_ = start + static_cast<std::ptrdiff_t>(shape.unit_bytes);
}

Dataloop DataloopList::finish() && {
  const std::vector<Parts::Part>& parts = parts_->in_order;
  if (parts.empty()) return {};
  if (parts.size() > 1) return std::move(*this).finish_as_unit();
  return (parts.front().loop != nullptr ? *parts.front().loop : Dataloop::run(bytes_))
      .shifted(parts.front().offset);
}

}  // namespace carpool::runtime
