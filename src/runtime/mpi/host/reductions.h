#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/engine/combiner.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

// Whether a reduction's result depends on the order of its operands.
enum class Exactness : std::uint8_t {
  unknown,  // The user's own operation, an unusual type, or a pair that the standard forbids.
  exact,
  rounded,
};

Exactness exactness_of(MPI_Op operation, MPI_Datatype type);

// The MPI's own arithmetic, so that even its quirks stay.
class MpiCombiner final : public Combiner {
 public:
  MpiCombiner() = default;
  MpiCombiner(MPI_Op operation, MPI_Datatype type, std::size_t element_bytes)
      : operation_(operation), type_(type), element_bytes_(element_bytes) {}

  void combine(const std::byte* earlier, std::span<std::byte> later) const override {
    const auto count = static_cast<int>(later.size() / element_bytes_);
    check(mpi().Reduce_local(earlier, later.data(), count, type_, operation_));
  }

 private:
  MPI_Op operation_{};
  MPI_Datatype type_{};
  std::size_t element_bytes_ = 1;
};

}  // namespace carpool::runtime
