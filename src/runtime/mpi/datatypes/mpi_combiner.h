#pragma once

#include <vector>

#include "runtime/engine/reduce/combiner.h"
#include "runtime/memory/datatype.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// The MPI's own arithmetic, so that even its quirks stay.
class MpiCombiner final : public Combiner {
 public:
  void use(MPI_Op operation, MPI_Datatype type, const Datatype& layout, MPI_Comm private_comm) {
    operation_ = operation;
    type_ = type;
    element_bytes_ = layout.size();
    is_packed_ = !layout.is_opaque && layout.first_byte == 0 && layout.is_gapless(SIZE_MAX);
    private_comm_ = private_comm;
  }

  std::size_t element_bytes() const override { return element_bytes_; }

  void combine(const std::byte* earlier, std::span<std::byte> later) const override {
    if (!is_packed_) return combine_unpacked(earlier, later);
    const auto count = static_cast<int>(later.size() / element_bytes_);
    check(mpi().Reduce_local(earlier, later.data(), count, type_, operation_));
  }

 private:
  void combine_unpacked(const std::byte* earlier, std::span<std::byte> later) const;

  MPI_Op operation_{};
  MPI_Datatype type_{};
  std::size_t element_bytes_ = 1;
  bool is_packed_ = true;
  MPI_Comm private_comm_{};
  mutable std::vector<std::byte> unpacked_;
};

}  // namespace carpool::runtime
