// A type map as nested loops (MPICH's dataloop), which can be entered at any byte. MPI_Pack moves whole
// elements only, and one element may be far larger than the staging memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <memory>
#include <vector>

namespace carpool::runtime {

struct Parts;

// `count` units, `stride` apart. A unit is a run of bytes, or else a list of parts.
struct Dataloop {
  std::ptrdiff_t offset = 0;
  std::size_t count = 1;
  std::ptrdiff_t stride = 0;
  std::size_t unit_bytes = 0;
  std::shared_ptr<const Parts> parts{};

  static Dataloop run(std::size_t bytes) { return {0, 1, 0, bytes}; }

  std::size_t bytes() const { return count * unit_bytes; }
  bool is_run() const { return count == 1 && !parts; }

  Dataloop shifted(std::ptrdiff_t distance) const;
  Dataloop repeated(std::size_t times, std::ptrdiff_t distance) const;
  // The same bytes as a single unit.
  Dataloop as_unit() const;
};

struct Parts {
  // An indexed type may have millions of parts, so a contiguous run has no loop of its own.
  struct Part {
    std::ptrdiff_t offset;
    std::size_t packed_end;
    const Dataloop* loop;
  };

  std::vector<Part> in_order;
  std::forward_list<Dataloop> loops;
};

// Concatenates dataloops.
class DataloopList {
 public:
  explicit DataloopList(std::size_t most_loops) { parts_->in_order.reserve(most_loops); }

  void add(const Dataloop& loop, std::ptrdiff_t shift = 0);
  Dataloop finish() &&;
  // A single unit, even of a single loop.
  Dataloop finish_as_unit() && { return {0, 1, 0, bytes_, std::move(parts_)}; }

 private:
  std::shared_ptr<Parts> parts_ = std::make_shared<Parts>();
  std::size_t bytes_ = 0;
  std::ptrdiff_t end_of_last_run_ = 0;
};

// Addresses are numbers here, because MPI_BOTTOM is null and offsets may be negative.
struct Runs {
  std::uintptr_t start;
  std::size_t bytes_each;
  std::ptrdiff_t stride;
  std::size_t count;
};

template <typename Visit>
void for_each_run(const Dataloop& loop, std::uintptr_t origin, std::size_t skip, std::size_t bytes,
                  Visit& visit);

// NOLINTBEGIN(misc-no-recursion): as deep as the user's type is nested

template <typename Visit>
void for_each_run_of_parts(const std::vector<Parts::Part>& parts, std::uintptr_t origin, std::size_t from,
                           std::size_t to, Visit& visit) {
  auto part = std::ranges::upper_bound(parts, from, {}, &Parts::Part::packed_end);
  for (std::size_t skip = part == parts.begin() ? from : from - (part - 1)->packed_end; from < to;
       ++part, skip = 0) {
    const std::size_t bytes = std::min(to, part->packed_end) - from;
    const std::uintptr_t start = origin + static_cast<std::uintptr_t>(part->offset);
    if (part->loop != nullptr) {
      for_each_run(*part->loop, start, skip, bytes, visit);
    } else {
      visit(Runs{start + skip, bytes, 0, 1});
    }
    from += bytes;
  }
}

// Visits the runs that hold `bytes` packed bytes from `skip` on. It continues past the loop's count if asked
// to, so that one dataloop serves any number of elements.
template <typename Visit>
void for_each_run(const Dataloop& loop, std::uintptr_t origin, std::size_t skip, std::size_t bytes,
                  Visit& visit) {
  const auto stride = static_cast<std::uintptr_t>(loop.stride);
  std::uintptr_t unit = origin + static_cast<std::uintptr_t>(loop.offset) + skip / loop.unit_bytes * stride;
  for (skip %= loop.unit_bytes; bytes > 0; skip = 0) {
    std::size_t units = 1;
    std::size_t taken = std::min(bytes, loop.unit_bytes - skip);
    if (loop.parts) {
      for_each_run_of_parts(loop.parts->in_order, unit, skip, skip + taken, visit);
    } else {
      if (skip == 0) units = bytes / taken;
      visit(Runs{unit + skip, taken, loop.stride, units});
      taken *= units;
    }
    bytes -= taken;
    unit += units * stride;
  }
}

// NOLINTEND(misc-no-recursion)

}  // namespace carpool::runtime
