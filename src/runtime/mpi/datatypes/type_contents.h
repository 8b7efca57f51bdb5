#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/mpi/host/handles.h"

namespace carpool::runtime {

// The result of MPI_Type_get_contents. The arguments are read in the order of the constructor's parameters.
class TypeContents {
 public:
  explicit TypeContents(MPI_Datatype type);

  // A predefined type has no contents, and must not be freed.
  static bool is_predefined(MPI_Datatype type);

  int combiner() const { return combiner_; }
  MPI_Datatype old_type(std::size_t index) const { return types_.at(index); }

  std::span<const MPI_Datatype> old_types() const { return types_; }
  // A hash of the combiner and all numeric arguments.
  std::uint64_t digest() const;

  std::int64_t next_integer() { return integers_.at(integers_read_++); }
  // A large-count constructor keeps its counts and addresses together, apart from its plain integers.
  std::int64_t next_count() { return is_large() ? next_large() : next_integer(); }
  std::int64_t next_address() { return is_large() ? next_large() : addresses_.at(addresses_read_++); }

 private:
  bool is_large() const { return !large_counts_.empty(); }
  std::int64_t next_large() { return large_counts_.at(large_counts_read_++); }

  int combiner_;
  std::vector<int> integers_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Count> large_counts_;
  std::vector<MPI_Datatype> types_;
  std::vector<OwnedType> derived_types_;
  std::size_t integers_read_ = 0;
  std::size_t addresses_read_ = 0;
  std::size_t large_counts_read_ = 0;
};

}  // namespace carpool::runtime
