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
  Dataloop outer = continues ? *this : as_unit();
  outer.count *= times;
  if (!continues) outer.stride = distance;
  return outer;
}

void DataloopList::add(const Dataloop& loop, std::ptrdiff_t shift) {
  if (loop.bytes() == 0) return;
  bytes_ += loop.bytes();
  std::vector<Parts::Part>& parts = parts_->in_order;
  if (!loop.is_run()) {
    parts.push_back({shift, bytes_, &parts_->loops.emplace_front(loop)});
    return;
  }
  const std::ptrdiff_t start = loop.offset + shift;
  if (!parts.empty() && parts.back().loop == nullptr && end_of_last_run_ == start) {
    parts.back().packed_end = bytes_;
  } else {
    parts.push_back({start, bytes_, nullptr});
  }
  end_of_last_run_ = start + static_cast<std::ptrdiff_t>(loop.unit_bytes);
}

Dataloop DataloopList::finish() && {
  const std::vector<Parts::Part>& parts = parts_->in_order;
  if (parts.empty()) return {};
  if (parts.size() > 1) return std::move(*this).finish_as_unit();
  return (parts.front().loop != nullptr ? *parts.front().loop : Dataloop::run(bytes_))
      .shifted(parts.front().offset);
}

}  // namespace carpool::runtime
