#include "runtime/memory/packing.h"

#include "runtime/shm/stores.h"

namespace carpool::runtime {
namespace {

// A length that is known when compiling turns each copy into one or two moves.
template <Direction Way, std::size_t KnownBytes>
std::byte* copy_runs(const Runs& runs, std::byte* packed) {
  const std::size_t bytes = KnownBytes != 0 ? KnownBytes : runs.bytes_each;
  std::uintptr_t start = runs.start;
  for (std::size_t left = runs.count; left > 0; --left) {
    auto* run = reinterpret_cast<std::byte*>(start);
    copy_bytes(Way == Direction::pack ? packed : run, Way == Direction::pack ? run : packed, bytes);
    packed += bytes;
    start += static_cast<std::uintptr_t>(runs.stride);
  }
  return packed;
}

template <Direction Way>
void copy_all_runs(const Packing& packing) {
  auto visit = [packed = packing.packed.data()](const Runs& runs) mutable {
    switch (runs.bytes_each) {
      case 4: packed = copy_runs<Way, 4>(runs, packed); break;
      case 8: packed = copy_runs<Way, 8>(runs, packed); break;
      case 16: packed = copy_runs<Way, 16>(runs, packed); break;
      default: packed = copy_runs<Way, 0>(runs, packed);
    }
  };
  for_each_run(packing.type.element, packing.origin, packing.offset, packing.packed.size(), visit);
}

}  // namespace

void copy_on_host(const Packing& packing) {
  if (packing.direction == Direction::pack) return copy_all_runs<Direction::pack>(packing);
  copy_all_runs<Direction::unpack>(packing);
}

}  // namespace carpool::runtime
