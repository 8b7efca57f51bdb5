// The groups of types, and the operations that each allows, are those of section 6.9.2 of MPI 4.1.
#include "runtime/mpi/host/reductions.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "runtime/mpi/host/predefined.h"

namespace carpool::runtime {
namespace {

enum OperationGroup : unsigned { extremes = 1, arithmetic = 2, logical = 4, bitwise = 8, located = 16 };

struct KnownOperation {
  MPI_Op handle;
  OperationGroup group;
};

struct KnownType {
  MPI_Datatype handle;
  unsigned operations;
  Exactness exactness;
};

struct KnownReductions {
  std::vector<KnownOperation> operations;
  std::vector<KnownType> types;
};

KnownReductions list_reductions([[maybe_unused]] const MpiLibrary& library) {
  KnownReductions known{{{MPI_SUM, arithmetic},
                         {MPI_MAX, extremes},
                         {MPI_MIN, extremes},
                         {MPI_PROD, arithmetic},
                         {MPI_LAND, logical},
                         {MPI_LOR, logical},
                         {MPI_LXOR, logical},
                         {MPI_BAND, bitwise},
                         {MPI_BOR, bitwise},
                         {MPI_BXOR, bitwise},
                         {MPI_MAXLOC, located},
                         {MPI_MINLOC, located}},
                        {}};
  const auto add = [&](Exactness exactness, unsigned operations, std::initializer_list<MPI_Datatype> types) {
    for (MPI_Datatype type : types) {
      if (type != MPI_Datatype{} && type != MPI_DATATYPE_NULL)
        known.types.push_back({type, operations, exactness});
    }
  };
  add(Exactness::exact, extremes | arithmetic | logical | bitwise,
      {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_INT32_T,
       MPI_INT64_T, MPI_UINT32_T, MPI_UINT64_T});
  // Even a maximum depends on the order, for NaNs and the two zeros.
  add(Exactness::rounded, extremes | arithmetic,
      {MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_FLOAT, MPI_REAL, MPI_LONG_DOUBLE});
  add(Exactness::exact, extremes | arithmetic | bitwise, {MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT});
  add(Exactness::rounded, arithmetic,
      {MPI_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
       MPI_CXX_DOUBLE_COMPLEX});
  // Open MPI's vector code saturates sums of 8 and 16 bits where its plain code wraps.
  add(Exactness::exact, extremes | logical | bitwise,
      {MPI_SHORT, MPI_UNSIGNED_SHORT, MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR, MPI_INT8_T, MPI_UINT8_T,
       MPI_INT16_T, MPI_UINT16_T});
  add(Exactness::exact, logical, {MPI_LOGICAL, MPI_C_BOOL, MPI_CXX_BOOL});
  add(Exactness::exact, bitwise, {MPI_BYTE});
  add(Exactness::exact, located, {MPI_2INT, MPI_2INTEGER});
  // Open MPI lacks these if it was built without Fortran.
#if defined(MPI_INTEGER8) && defined(MPI_REAL8) && defined(MPI_COMPLEX16)
  add(Exactness::exact, extremes | arithmetic | bitwise, {MPI_INTEGER4, MPI_INTEGER8});
  add(Exactness::rounded, extremes | arithmetic, {MPI_REAL4, MPI_REAL8});
  add(Exactness::rounded, arithmetic, {MPI_COMPLEX8, MPI_COMPLEX16});
#endif
  return known;
}

template <typename Known, typename Handle>
const Known* find_known(const std::vector<Known>& all, Handle handle) {
  const auto found =
      std::find_if(all.begin(), all.end(), [&](const Known& one) { return one.handle == handle; });
  return found != all.end() ? &*found : nullptr;
}

}  // namespace

Exactness exactness_of(MPI_Op operation, MPI_Datatype type) {
  // Never destroyed, since exit handlers make MPI calls too.
  static const KnownReductions& known = *new KnownReductions(list_reductions(MpiLibrary::find().value()));
  const KnownOperation* known_operation = find_known(known.operations, operation);
  const KnownType* known_type = known_operation != nullptr ? find_known(known.types, type) : nullptr;
  const bool is_allowed = known_type != nullptr && (known_type->operations & known_operation->group) != 0;
  return is_allowed ? known_type->exactness : Exactness::unknown;
}

}  // namespace carpool::runtime
