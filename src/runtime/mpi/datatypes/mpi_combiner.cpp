#include "runtime/mpi/datatypes/mpi_combiner.h"

#include <algorithm>

#include "common/units.h"

namespace carpool::runtime {

// An operation sees its elements as their type lays them out.
void MpiCombiner::combine_unpacked(const std::byte* earlier, std::span<std::byte> later) const {
  constexpr MPI_Aint kMostSpanned = 16 * kKiB;
  constexpr std::size_t kAlignment = alignof(std::max_align_t);
  MPI_Aint first_byte = 0;
  MPI_Aint extent = 0;
  MPI_Aint true_extent = 0;
  check(mpi().Type_get_extent(type_, &first_byte, &extent));
  check(mpi().Type_get_true_extent(type_, &first_byte, &true_extent));
  const MPI_Aint most = extent > 0 ? std::max<MPI_Aint>(1, kMostSpanned / extent) : 1;
  const std::size_t lead = static_cast<std::size_t>(first_byte) % kAlignment;
  const std::size_t each =
      round_up(lead + static_cast<std::size_t>((most - 1) * extent + true_extent), kAlignment);
  unpacked_.resize(2 * each);
  const std::uintptr_t origin = reinterpret_cast<std::uintptr_t>(unpacked_.data()) + lead - first_byte;
  auto* const in = reinterpret_cast<void*>(origin);
  auto* const inout = reinterpret_cast<void*>(origin + each);

  const auto size = static_cast<int>(later.size());
  const auto element = static_cast<int>(element_bytes_);
  for (int position = 0; position < size;) {
    const int count = std::min(static_cast<int>(most), (size - position) / element);
    for (const auto& [packed, elements] :
         {std::pair<const std::byte*, void*>(earlier, in), {later.data(), inout}}) {
      int from = position;
      check(mpi().Unpack(packed, size, &from, elements, count, type_, private_comm_));
    }
    check(mpi().Reduce_local(in, inout, count, type_, operation_));
    check(mpi().Pack(inout, count, type_, later.data(), size, &position, private_comm_));
  }
}

}  // namespace carpool::runtime
