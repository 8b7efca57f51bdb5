#pragma once

#include <cstdint>
#include <unordered_map>

#include "runtime/mpi/datatypes/datatypes.h"

namespace carpool::runtime {

// An Alltoallw has two types for each peer, far more than a thread's recent lookups hold. So each
// communicator caches its own, until any type is freed.
class TypeCache {
 public:
  // Null unless it is cached.
  const Datatype* peek(MPI_Datatype type) {
    if (const std::uint64_t epoch = Datatypes::epoch(); epoch != epoch_) {
      known_.clear();
      last_ = {};
      epoch_ = epoch;
    }
    if (type == last_.first) return last_.second;
    const auto found = known_.find(type);
    if (found == known_.end()) return nullptr;
    last_ = *found;
    return last_.second;
  }

  // For a type that the MPI accepts.
  const Datatype& find(MPI_Datatype type, Datatypes& datatypes, MPI_Comm private_comm) {
    if (const Datatype* cached = peek(type)) return *cached;
    const Datatype* description = datatypes.find(type, private_comm);
    if (description == nullptr) throw MpiError(MPI_ERR_TYPE);
    known_.emplace(type, description);
    return *description;
  }

 private:
  std::uint64_t epoch_ = 0;
  std::pair<MPI_Datatype, const Datatype*> last_{};
  std::unordered_map<MPI_Datatype, const Datatype*> known_;
};

}  // namespace carpool::runtime
