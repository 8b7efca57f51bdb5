#pragma once

#include <cstdlib>
#include <vector>

#include "support/job.h"

namespace carpool::testing {

constexpr std::byte kUntouched{0xa5};

// A buffer with a block for each peer. With displacements, the blocks lie in reverse order, with gaps. The
// MPI's own MPI_Unpack lays out their bytes.
class Array {
 public:
  Array(MPI_Datatype type, const std::vector<std::size_t>& block_bytes, bool listed)
      : counts(block_bytes.size()), displacements(block_bytes.size()), type_(type) {
    MPI_Type_size(type, &size_);
    MPI_Aint lower = 0;
    MPI_Aint span = 0;
    MPI_Type_get_extent(type, &lower, &extent_);
    MPI_Type_get_true_extent(type, &lower, &span);
    int elements = 0;
    for (std::size_t turn = 0; turn < block_bytes.size(); ++turn) {
      const std::size_t peer = listed ? block_bytes.size() - 1 - turn : turn;
      counts[peer] = static_cast<int>(block_bytes[peer] / size_);
      displacements[peer] = elements;
      elements += counts[peer] + (listed ? 1 : 0);
    }
    const MPI_Aint margin = std::abs(lower) + span + 16;
    origin_ = margin + (extent_ < 0 ? -extent_ * elements : 0);
    bytes.assign(2 * margin + std::abs(extent_) * elements, kUntouched);
  }

  void* origin() { return &bytes[origin_]; }
  MPI_Datatype type() const { return type_; }
  MPI_Aint extent() const { return extent_; }

  void put(int peer, const Bytes& packed) {
    int position = 0;
    if (packed.empty()) return;
    MPI_Unpack(packed.data(), static_cast<int>(packed.size()), &position,
               &bytes[origin_ + displacements[peer] * extent_], counts[peer], type_, MPI_COMM_SELF);
  }

  Bytes bytes;
  std::vector<int> counts;
  std::vector<int> displacements;

 private:
  MPI_Datatype type_;
  int size_ = 0;
  MPI_Aint extent_ = 0;
  MPI_Aint origin_ = 0;
};

}  // namespace carpool::testing
