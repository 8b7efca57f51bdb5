#include "runtime/mpi/datatypes/type_contents.h"

#include "common/hash.h"

namespace carpool::runtime {
namespace {

struct Envelope {
  MPI_Count integers = 0;
  MPI_Count addresses = 0;
  MPI_Count large_counts = 0;
  MPI_Count types = 0;
  int combiner = 0;
};

Envelope envelope_of(MPI_Datatype type) {
#if MPI_VERSION >= 4
  if (Envelope e; mpi().has_large_counts) {
    check(mpi().Type_get_envelope_c(type, &e.integers, &e.addresses, &e.large_counts, &e.types, &e.combiner));
    return e;
  }
#endif
  int integers = 0;
  int addresses = 0;
  int types = 0;
  const int combiner = query<int>(mpi().Type_get_envelope, type, &integers, &addresses, &types);
  return {integers, addresses, 0, types, combiner};
}

}  // namespace

bool TypeContents::is_predefined(MPI_Datatype type) {
  // MPI 4.1 added this to MPICH's ABI, so a library that is newer than our mpi.h may give it.
  constexpr int kValueIndex = kIsStandardAbi ? 117 : 20;
  const int combiner = envelope_of(type).combiner;
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
         combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER ||
         (!kIsOpenMpi && combiner == kValueIndex);
}

std::uint64_t TypeContents::digest() const {
  std::uint64_t digest = hash_word(1, combiner_);
  for (const std::span bytes : {std::as_bytes(std::span(integers_)), std::as_bytes(std::span(addresses_)),
                                std::as_bytes(std::span(large_counts_))})
    digest = hash_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, digest);
  return digest;
}

TypeContents::TypeContents(MPI_Datatype type) {
  const Envelope e = envelope_of(type);
  combiner_ = e.combiner;
  integers_.resize(e.integers);
  addresses_.resize(e.addresses);
  large_counts_.resize(e.large_counts);
  types_.resize(e.types);
  const auto read_contents = [&] {
#if MPI_VERSION >= 4
    if (mpi().has_large_counts) {
      return mpi().Type_get_contents_c(type, e.integers, e.addresses, e.large_counts, e.types,
                                       integers_.data(), addresses_.data(), large_counts_.data(),
                                       types_.data());
    }
#endif
    return mpi().Type_get_contents(type, static_cast<int>(e.integers), static_cast<int>(e.addresses),
                                   static_cast<int>(e.types), integers_.data(), addresses_.data(),
                                   types_.data());
  };
  check(read_contents());
  for (MPI_Datatype old_type : types_) {
    if (!is_predefined(old_type)) derived_types_.emplace_back(old_type);
  }
}

}  // namespace carpool::runtime
