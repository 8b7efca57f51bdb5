#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "support/against_the_mpi.h"

namespace carpool::testing {
namespace {

enum class Values : std::uint8_t { awkward, special };

template <typename Real>
Real operand_of(Values values, std::size_t index) {
  const std::uint64_t bits = mix(pair_seed(index, rank_in(), 0));
  const Real sign = (bits & 1U) != 0 ? -1 : 1;
  if (values == Values::awkward)
    return sign * std::ldexp(static_cast<Real>(bits >> 11U), static_cast<int>(bits % 7) - 54);
  return bits % 16 < 3 ? std::copysign(std::numeric_limits<Real>::quiet_NaN(), sign) : sign * 0;
}

struct Reduction {
  MPI_Datatype type = MPI_DOUBLE;
  MPI_Op operation = MPI_SUM;
  int count = 1;
  Values values = Values::awkward;
  bool in_place = false;

  std::size_t extent() const {
    MPI_Aint lower = 0;
    MPI_Aint bytes = 0;
    MPI_Type_get_extent(type, &lower, &bytes);
    return bytes;
  }

  Bytes operands(std::size_t elements) const {
    Bytes bytes(elements * extent());
    const bool is_single = type == MPI_FLOAT || type == MPI_C_FLOAT_COMPLEX || type == MPI_FLOAT_INT;
    for (std::size_t at = 0; at < bytes.size(); at += is_single ? sizeof(float) : sizeof(double)) {
      const auto single = operand_of<float>(values, at);
      const auto twice = operand_of<double>(values, at);
      is_single ? std::memcpy(&bytes[at], &single, sizeof single)
                : std::memcpy(&bytes[at], &twice, sizeof twice);
    }
    return bytes;
  }

  // Gives whether Carpool served it.
  bool compare(carpool::Form form, auto forms, std::size_t elements, std::size_t results, bool is_in_place,
               auto counts, auto... root) const {
    SCOPED_TRACE(::testing::Message() << count << " of extent " << extent() << (in_place ? " in place" : ""));
    const Bytes own = operands(elements);
    const auto call = [&](void* result, const auto& run) {
      run(forms, is_in_place ? MPI_IN_PLACE : own.data(), result, counts, type, operation, root...,
          MPI_COMM_WORLD);
    };
    // A call that cannot wait leaves the probe of the MPI's order to the next that can.
    for (;; MPI_Barrier(MPI_COMM_WORLD)) {
      const Counter accelerated("accelerated");
      const Counter learning("learning_order");
      expect_the_mpis_result(form, own, call, results * extent());
      if (learning.gain() == 0) return accelerated.gain() > 0;
    }
  }

  bool allreduce(carpool::Form form = carpool::Form::blocking) const {
    return compare(form, CARPOOL_FORMS_OF(Allreduce, Iallreduce), count, count, in_place, count);
  }
  bool reduce(carpool::Form form, int root) const {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40100000
    // MPICH 4.0 by itself crashes if another root reduces in place.
    if (in_place) root = 0;
#endif
    return compare(form, CARPOOL_FORMS_OF(Reduce, Ireduce), count, count, in_place && rank_in() == root,
                   count, root);
  }
  bool scan(carpool::Form form) const {
    return compare(form, CARPOOL_FORMS_OF(Scan, Iscan), count, count, in_place, count);
  }
  bool exscan(carpool::Form form) const {
    return compare(form, CARPOOL_FORMS_OF(Exscan, Iexscan), count, rank_in() == 0 ? 0 : count, in_place,
                   count);
  }
  bool scatter_blocks(carpool::Form form) const {
    return compare(form, CARPOOL_FORMS_OF(Reduce_scatter_block, Ireduce_scatter_block),
                   static_cast<std::size_t>(count) * size_of(), count, in_place, count);
  }
  bool scatter(carpool::Form form) const {
    std::vector<int> counts(size_of());
    for (int rank = 0; rank < size_of(); ++rank) counts[rank] = (rank + 1) % 3 * count;
    return compare(form, CARPOOL_FORMS_OF(Reduce_scatter, Ireduce_scatter),
                   std::reduce(counts.begin(), counts.end()), counts[rank_in()], in_place, counts.data());
  }

  void compare_every_call() const {
    for (const carpool::Form form : served_forms()) {
      allreduce(form);
      for (const int root : {0, size_of() / 2}) reduce(form, root);
      scan(form);
      exscan(form);
      scatter_blocks(form);
      scatter(form);
    }
  }
};

#ifdef OPEN_MPI
constexpr bool kHasKnownOrders = true;
#else
constexpr bool kHasKnownOrders = false;
#endif

// It neither commutes nor associates.
class OwnOperation {
 public:
  explicit OwnOperation(bool claims_to_commute) {
    // NOLINTNEXTLINE(readability-non-const-parameter): the MPI gives the signature
    const auto join = [](void* in, void* inout, int* count, MPI_Datatype* type) {
      MPI_Aint lower = 0;
      MPI_Aint extent = 0;
      MPI_Type_get_extent(*type, &lower, &extent);
      for (std::size_t at = 0; at < *count * extent / sizeof(double); at += extent / sizeof(double))
        static_cast<double*>(inout)[at] += static_cast<double*>(in)[at] / 3;
    };
    MPI_Op_create(join, claims_to_commute ? 1 : 0, &handle);
  }
  OwnOperation(const OwnOperation&) = delete;
  OwnOperation& operator=(const OwnOperation&) = delete;
  ~OwnOperation() { MPI_Op_free(&handle); }

  MPI_Op handle = MPI_OP_NULL;
};

}  // namespace

// MPICH changes its order during a communicator's first calls, and so would differ from itself.
class SameBits : public ::testing::Test {
  void SetUp() override {
    for (int call = 0; call < 6; ++call) {
      double number = 0;
      the_mpi().Allreduce(MPI_IN_PLACE, &number, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
      the_mpi().Barrier(MPI_COMM_WORLD);
    }
  }
};

TEST_F(SameBits, InEveryCallAndForm) {
  for (const int count : {1, 20, 700}) {
    for (const bool in_place : {false, true})
      Reduction{.count = count, .in_place = in_place}.compare_every_call();
  }
  Reduction{MPI_C_FLOAT_COMPLEX, MPI_PROD, 3}.compare_every_call();
  Reduction{MPI_DOUBLE_INT, MPI_MINLOC, 9}.compare_every_call();
}

TEST_F(SameBits, ForNansAndZerosOfBothSigns) {
  for (MPI_Op operation : {MPI_MAX, MPI_SUM}) {
    for (const bool in_place : {false, true})
      Reduction{MPI_DOUBLE, operation, 43, Values::special, in_place}.compare_every_call();
    Reduction{MPI_DOUBLE, operation, 5, Values::special}.scatter_blocks(carpool::Form::blocking);
    Reduction{MPI_FLOAT, operation, 20'003, Values::special}.allreduce();
  }
  Reduction{MPI_DOUBLE_INT, MPI_MAXLOC, 2000, Values::special}.allreduce();
}

TEST_F(SameBits, ExtremesAreServedOnEveryMpi) {
  for (const int count : {1, 5000}) {
    EXPECT_TRUE((Reduction{MPI_DOUBLE, MPI_MAX, count}.allreduce()));
    EXPECT_TRUE((Reduction{MPI_FLOAT, MPI_MIN, count}.scatter_blocks(carpool::Form::blocking)));
    for (MPI_Datatype type : {MPI_DOUBLE_INT, MPI_FLOAT_INT, MPI_2DOUBLE_PRECISION})
      EXPECT_TRUE((Reduction{type, MPI_MAXLOC, count, Values::awkward, true}.allreduce()));
  }
}

TEST_F(SameBits, SumsAreServedWhereTheOrderIsKnown) {
  const bool is_served = kHasKnownOrders || size_of() <= 2;
  EXPECT_EQ(Reduction{}.allreduce(), is_served);
  EXPECT_EQ((Reduction{MPI_C_DOUBLE_COMPLEX, MPI_SUM, 2}.allreduce()), is_served);
  EXPECT_EQ((Reduction{.count = 65'536, .in_place = true}.allreduce()), is_served);
  if (!kHasKnownOrders) return;
  for (const carpool::Form form : served_forms()) {
    EXPECT_TRUE(Reduction{.count = 2}.allreduce(form));
    const Counter placement("placement");
    EXPECT_TRUE(Reduction{}.scan(form) || placement.gain() > 0);
  }
  EXPECT_TRUE(Reduction{}.reduce(carpool::Form::nonblocking, size_of() - 1));
  EXPECT_TRUE(Reduction{}.scatter_blocks(carpool::Form::nonblocking));
}

TEST_F(SameBits, ForTheProgramsOwnOperations) {
  const Type spaced(MPI_Type_create_resized, MPI_DOUBLE, 0, 24);
  for (const bool claims_to_commute : {false, true}) {
    const OwnOperation own(claims_to_commute);
    Reduction{MPI_DOUBLE, own.handle, 5, Values::awkward, true}.compare_every_call();
    Reduction{spaced.get(), own.handle, 900}.allreduce();
    EXPECT_EQ((Reduction{spaced.get(), own.handle, 2}.allreduce(carpool::Form::nonblocking)),
              has_progress_hook() && (kHasKnownOrders || size_of() == 1));
  }
}

TEST_F(SameBits, AnOperationAndItsTypeMayBeFreedWhileTheCallRuns) {
  const auto own = operand_of<double>(Values::awkward, 0);
  const auto result_of = [&own](const Implementation& impl) {
    double result = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    {
      const OwnOperation operation(true);
      const Type type(MPI_Type_contiguous, 1, MPI_DOUBLE);
      impl.Iallreduce(&own, &result, 1, type.get(), operation.handle, MPI_COMM_WORLD, &request);
    }
    impl.Wait(&request, MPI_STATUS_IGNORE);
    return result;
  };
  EXPECT_EQ(result_of(carpool_itself()), result_of(the_mpi()));
}

TEST_F(SameBits, WhereOneRankRoundsOtherwise) {
  Reduction{}.allreduce();
  if (rank_in() == 0) std::fesetround(FE_UPWARD);
  EXPECT_EQ(Reduction{}.allreduce(), size_of() == 1);
  std::fesetround(FE_TONEAREST);
}

TEST_F(SameBits, WhereOnlySomeRanksReduceInPlace) {
  for (int call = 0; call < 4; ++call)
    Reduction{MPI_DOUBLE, MPI_SUM, 3, Values::awkward, (rank_in() + call) % 2 == 0}.allreduce();
}

TEST_F(SameBits, WhereALateNanMeetsARankThatReducesInPlace) {
  std::vector<double> numbers(10'000, 1);
  if (rank_in() == size_of() - 1) numbers.back() = std::numeric_limits<double>::quiet_NaN();
  for (const int ranks_in_place : {0, 1}) {
    std::vector<double> sums = numbers;
    MPI_Allreduce(rank_in() < ranks_in_place ? MPI_IN_PLACE : numbers.data(), sums.data(), 10'000, MPI_DOUBLE,
                  MPI_SUM, MPI_COMM_WORLD);
    EXPECT_EQ(sums.front(), size_of());
    EXPECT_TRUE(std::isnan(sums.back()));
  }
}

TEST_F(SameBits, AnOperationOfTheProgramsGetsItsOperandsWhole) {
  const OwnOperation own(true);
  const Type huge(MPI_Type_contiguous, 5000, MPI_DOUBLE);
  EXPECT_FALSE((Reduction{huge.get(), own.handle, 1}.allreduce()));
  EXPECT_EQ((Reduction{MPI_DOUBLE, own.handle, 5000}.allreduce(carpool::Form::nonblocking)),
            has_progress_hook() && size_of() == 1);
}

TEST_F(SameBits, IntegersAreServedInEveryCallAndForm) {
  const Reduction reduction{MPI_INT64_T, MPI_BXOR, 5000};
  for (int call = 0; call < 5; ++call) {  // MPICH must count these.
    reduction.reduce(carpool::Form::blocking, 0);
    reduction.scan(carpool::Form::blocking);
  }
  const Counter calls("calls");
  const Counter accelerated("accelerated");
  const Counter placement("placement");
  reduction.compare_every_call();
  EXPECT_EQ(accelerated.gain() + placement.gain(), calls.gain());
  EXPECT_LE(3 * placement.gain(), calls.gain());
}

// Under `auto`, where the path changes from call to call.
TEST(AutotunedSums, KeepTheMpisBits) {
  int served = 0;
  for (int call = 0; call < 120; ++call) served += Reduction{.count = 1 + call % 2 * 2}.allreduce() ? 1 : 0;
  EXPECT_EQ(served > 0, kHasKnownOrders);
}

}  // namespace carpool::testing
