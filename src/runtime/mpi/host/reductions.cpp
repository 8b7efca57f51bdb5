// The groups of types, and the operations that each allows, are those of section 6.9.2 of MPI 4.1.
#include "runtime/mpi/host/reductions.h"

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "runtime/mpi/host/predefined.h"

namespace carpool::runtime {
namespace {

enum OperationGroup : unsigned {
  one_sided = 0,
  extremes = 1,
  sums = 2,
  products = 4,
  arithmetic = sums | products,
  logical = 8,
  bitwise = 16,
  located = 32
};

struct KnownOperation {
  MPI_Op handle;
  OperationGroup group;
};

struct KnownType {
  MPI_Datatype handle;
  unsigned operations;
  bool is_exact;
  ReductionKind::Parts parts;
};

struct KnownReductions {
  std::vector<KnownOperation> operations;
  std::vector<KnownType> types;
};

KnownReductions list_reductions([[maybe_unused]] const MpiLibrary& library) {
  KnownReductions known{{{MPI_SUM, sums},
                         {MPI_MAX, extremes},
                         {MPI_MIN, extremes},
                         {MPI_PROD, products},
                         {MPI_LAND, logical},
                         {MPI_LOR, logical},
                         {MPI_LXOR, logical},
                         {MPI_BAND, bitwise},
                         {MPI_BOR, bitwise},
                         {MPI_BXOR, bitwise},
                         {MPI_MAXLOC, located},
                         {MPI_MINLOC, located},
                         {MPI_REPLACE, one_sided},
                         {MPI_NO_OP, one_sided},
                         {MPI_OP_NULL, one_sided},
                         {MPI_Op{}, one_sided}},
                        {}};
  using Types = std::initializer_list<MPI_Datatype>;
  const auto add = [&](bool is_exact, ReductionKind::Parts parts, unsigned operations, Types types) {
    for (MPI_Datatype type : types) {
      if (type != MPI_Datatype{} && type != MPI_DATATYPE_NULL)
        known.types.push_back({type, operations, is_exact, parts});
    }
  };
  const auto add_exact = [&](unsigned operations, Types types) { add(true, {}, operations, types); };
  add(false, ReductionKind::one_real, extremes | arithmetic,
      {MPI_DOUBLE, MPI_DOUBLE_PRECISION, MPI_FLOAT, MPI_REAL});
  add_exact(extremes | arithmetic | logical | bitwise,
            {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG,
             MPI_INT32_T, MPI_INT64_T, MPI_UINT32_T, MPI_UINT64_T});
  add_exact(extremes | arithmetic | bitwise, {MPI_INTEGER, MPI_AINT, MPI_OFFSET, MPI_COUNT});
  add(false, ReductionKind::two_reals, arithmetic,
      {MPI_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
       MPI_CXX_DOUBLE_COMPLEX});
  // Open MPI's vector code saturates sums of 8 and 16 bits where its plain code wraps.
  add_exact(extremes | logical | bitwise, {MPI_SHORT, MPI_UNSIGNED_SHORT, MPI_SIGNED_CHAR, MPI_UNSIGNED_CHAR,
                                           MPI_INT8_T, MPI_UINT8_T, MPI_INT16_T, MPI_UINT16_T});
  add_exact(logical, {MPI_LOGICAL, MPI_C_BOOL, MPI_CXX_BOOL});
  add_exact(bitwise, {MPI_BYTE});
  add_exact(located, {MPI_2INT, MPI_2INTEGER, MPI_LONG_INT, MPI_SHORT_INT});
  add(false, ReductionKind::real_and_int, located, {MPI_DOUBLE_INT, MPI_FLOAT_INT});
  add(false, ReductionKind::two_reals, located, {MPI_2DOUBLE_PRECISION, MPI_2REAL});
  add(false, ReductionKind::one_real, extremes | arithmetic, {MPI_LONG_DOUBLE});
  // Open MPI lacks these if it was built without Fortran.
#if defined(MPI_INTEGER8) && defined(MPI_REAL8) && defined(MPI_COMPLEX16)
  add_exact(extremes | arithmetic | bitwise, {MPI_INTEGER4, MPI_INTEGER8});
  add(false, ReductionKind::one_real, extremes | arithmetic, {MPI_REAL4, MPI_REAL8});
  add(false, ReductionKind::two_reals, arithmetic, {MPI_COMPLEX8, MPI_COMPLEX16});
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

ReductionKind look_up_kind(MPI_Op operation, MPI_Datatype type) {
  // Never destroyed, since exit handlers make MPI calls too.
  static const KnownReductions& known = *new KnownReductions(list_reductions(MpiLibrary::find().value()));
  const KnownOperation* known_operation = find_known(known.operations, operation);
  if (known_operation == nullptr) return {ReductionKind::users};
  const OperationGroup group = known_operation->group;
  const KnownType* known_type = find_known(known.types, type);
  if (known_type == nullptr || (known_type->operations & group) == 0) return {};
  const ReductionKind::Parts parts = known_type->parts;
  if (known_type->is_exact) return {ReductionKind::exact};
  if (group == products && parts == ReductionKind::two_reals) return {ReductionKind::complex_product, parts};
  return {(group & arithmetic) != 0 ? ReductionKind::rounded : ReductionKind::extreme, parts};
}

}  // namespace carpool::runtime
