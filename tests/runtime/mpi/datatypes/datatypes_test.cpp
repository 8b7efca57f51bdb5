#include <gtest/gtest.h>

#include <array>
#include <random>

#include "support/alltoall_call.h"

namespace carpool::testing {
namespace {

// Types of any constructor, nested, whose elements never overlap.
class RandomTypes {
 public:
  explicit RandomTypes(std::uint64_t seed) : random_(seed) {}

  Type make(int depth) {  // NOLINT(misc-no-recursion)
    const std::array basics{MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_SHORT_INT, MPI_DOUBLE_INT};
    const Type inner = depth == 0 ? Type(MPI_Type_dup, basics[draw(0, 5)]) : make(depth - 1);
    const Type bare = wrap(inner.get());
    MPI_Aint lower = 0;
    MPI_Aint span = 0;
    MPI_Type_get_true_extent(bare.get(), &lower, &span);
    return Type(MPI_Type_create_resized, bare.get(), lower, span + draw(0, 1) * draw(1, 9));
  }

 private:
  int draw(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  Type wrap(MPI_Datatype old) {
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(old, &lower, &extent);
    const int length = draw(1, 3);
    const int count = draw(1, 3);
    const int stride = (length + draw(0, 2)) * (draw(0, 3) == 0 && length > 1 ? -1 : 1);
    const std::array lengths{length, draw(0, 2), draw(1, 3)};
    const std::array displacements{draw(3, 4), -3, draw(7, 8)};
    const std::array<MPI_Aint, 3> addresses{displacements[0] * extent, -3 * extent - 1,
                                            (displacements[2] + 1) * extent + 3};
    switch (draw(0, 9)) {
      case 0: return Type(MPI_Type_contiguous, count, old);
      case 1: return Type(MPI_Type_vector, count, length, stride, old);
      case 2: return Type(MPI_Type_create_hvector, count, length, stride * (extent + 1), old);
      case 3: return Type(MPI_Type_indexed, 3, lengths.data(), displacements.data(), old);
      case 4: return Type(MPI_Type_create_hindexed, 3, lengths.data(), addresses.data(), old);
      case 5: return Type(MPI_Type_create_indexed_block, 3, length, displacements.data(), old);
      case 6: return Type(MPI_Type_create_hindexed_block, 3, length, addresses.data(), old);
      case 7: return fields(old, lower, extent);
      case 8: return subarray(old);
      default: return darray(old);
    }
  }

  Type fields(MPI_Datatype old, MPI_Aint lower, MPI_Aint extent) {
    const std::array lengths{1, draw(1, 2), draw(0, 3)};
    const std::array<MPI_Aint, 3> addresses{lower - 8 - draw(0, 4), 0, lower + 2 * extent};
    const std::array types{MPI_DOUBLE, old, MPI_CHAR};
    return Type(MPI_Type_create_struct, 3, lengths.data(), addresses.data(), types.data());
  }

  int order() { return draw(0, 1) == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN; }

  Type subarray(MPI_Datatype old) {
    const std::array lengths{draw(1, 2), draw(1, 3), draw(1, 2)};
    const std::array starts{draw(0, 1), draw(0, 1), draw(0, 1)};
    const std::array sizes{lengths[0] + starts[0], lengths[1] + 1, lengths[2] + starts[2] + draw(0, 1)};
    const int dimensions = draw(1, 3);
    return Type(MPI_Type_create_subarray, dimensions, sizes.data(), lengths.data(), starts.data(), order(),
                old);
  }

  Type darray(MPI_Datatype old) {
    const std::array<int, 3> sizes{draw(5, 8), draw(3, 5), 2};
    const std::array<int, 3> kinds{MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE};
    const std::array<int, 3> block_sizes{draw(0, 1) == 0 ? 2 : MPI_DISTRIBUTE_DFLT_DARG,
                                         MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG};
    const std::array grid{3, 2, 1};
    const int owner = draw(0, 5);
    return Type(MPI_Type_create_darray, 6, owner, 3, sizes.data(), kinds.data(), block_sizes.data(),
                grid.data(), order(), old);
  }

  std::mt19937_64 random_;
};

// Types in the corners where the MPIs depart from the standard, and from each other.
Type odd_type(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
  const Type empty(MPI_Type_contiguous, 0, MPI_INT);
  const Type wide_empty(MPI_Type_create_resized, empty.get(), draw(-8, 8), draw(0, 24));
  const Type backwards(MPI_Type_create_resized, MPI_INT, draw(-4, 0), -draw(1, 3) * MPI_Aint{4});
  const Type flat(MPI_Type_create_resized, MPI_SHORT, 0, 0);
  const Type usual = RandomTypes(seed).make(0);
  const std::array members{empty.get(), wide_empty.get(), backwards.get(), flat.get(),
                           usual.get(), MPI_INT,          MPI_CHAR};
  const std::array types{members.at(draw(0, 6)), members.at(draw(2, 6)), members.at(draw(0, 1))};
  const std::array lengths{draw(0, 2), draw(1, 3), draw(0, 2)};
  const std::array<MPI_Aint, 3> displacements{draw(-3, 3) * MPI_Aint{4}, draw(-1, 1) * MPI_Aint{4},
                                              draw(-9, 9) * MPI_Aint{4}};
  Type record(MPI_Type_create_struct, 3, lengths.data(), displacements.data(), types.data());
  switch (draw(0, 4)) {
    case 0: return Type(MPI_Type_contiguous, draw(1, 3), record.get());
    case 1: return Type(MPI_Type_vector, draw(1, 3), draw(1, 2), draw(-3, 3), record.get());
    case 2: return Type(MPI_Type_create_resized, record.get(), draw(-8, 8), draw(-40, 40));
    default: return record;
  }
}

// Each rank sends elements from the middle of noise to the next, and takes those of the one before.
void expect_the_mpis_layout(MPI_Datatype type, int count, std::uint64_t seed, Form form) {
  constexpr std::size_t kMiddle = 60'000;
  int size = 0;
  MPI_Type_size(type, &size);
  const int before = (rank_in() + size_of() - 1) % size_of();
  const int after = (rank_in() + 1) % size_of();
  const auto exchange = [&](const void* from, int sent, MPI_Datatype sent_type, void* to, int room,
                            MPI_Datatype room_type) {
    std::vector<int> sent_counts(size_of());
    std::vector<int> rooms(size_of());
    const std::vector<int> zeros(size_of());
    sent_counts[after] = sent;
    rooms[before] = room;
    const auto call = [&](auto function, auto... rest) {
      function(from, sent_counts.data(), zeros.data(), sent_type, to, rooms.data(), zeros.data(), room_type,
               MPI_COMM_WORLD, rest...);
    };
    if (form == Form::blocking) return call(MPI_Alltoallv);
    MPI_Request request = MPI_REQUEST_NULL;
    call(MPI_Ialltoallv, &request);
    MPI_Wait(&request,
             MPI_STATUS_IGNORE);  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): it knows no Ialltoallv
  };
  static const Bytes noise = payload(1, 0, 0, 2 * kMiddle);
  const int bytes = count * size;
  Bytes packed(bytes);
  Bytes received(bytes);
  int position = 0;
  MPI_Pack(&noise[kMiddle], count, type, packed.data(), bytes, &position, MPI_COMM_SELF);
  exchange(&noise[kMiddle], count, type, received.data(), bytes, MPI_BYTE);
  ASSERT_TRUE(received == packed) << "sending, with seed " << seed;

  // Where elements overlap, these bytes are the same.
  Bytes unpacked(noise.size());
  Bytes expected(noise.size());
  position = 0;
  MPI_Unpack(packed.data(), bytes, &position, &expected[kMiddle], count, type, MPI_COMM_SELF);
  exchange(packed.data(), bytes, MPI_BYTE, &unpacked[kMiddle], count, type);
  ASSERT_TRUE(unpacked == expected) << "receiving, with seed " << seed;
}

// With the type on one side only, an error in its type map cannot cancel out.
void try_type(MPI_Datatype type, std::size_t largest_bytes, std::uint64_t seed) {
  int size = 0;
  MPI_Type_size(type, &size);
  const auto unit = static_cast<std::size_t>(size);
  const std::size_t units = largest_bytes / unit + 1;
  AlltoallSpec{{Spread::equal, units, seed}, unit, type, MPI_BYTE}.run();
  AlltoallSpec{{Spread::mixed, units, seed}, unit, MPI_BYTE, type}.run();
  AlltoallSpec{{Spread::mixed, units, seed, true}, unit, type, type}.run();
}

}  // namespace

TEST(Datatypes, OfEveryConstructorAndNestingMatchTheMpis) {
  // A direct message leaves the type to the MPI, and Open MPI 5.0 by itself garbles some long messages of
  // deeply nested types. So those are tried on one node only.
  const Counter direct("direct");
  AlltoallSpec{{Spread::equal, 150'000}}.run();
  const bool is_one_node = direct.gain() == 0;
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const auto depth = static_cast<int>(seed % 3);
    const bool is_long = seed % 8 == 0 && (depth < 2 || is_one_node);
    try_type(RandomTypes(seed).make(depth).get(), is_long ? 150'000 : 600, seed);
  }
}

TEST(OddDatatypes, AreLaidOutAsByTheMpisOwnPack) {
  constexpr int kTypes = 400;
  const Counter accelerated("accelerated");
  for (std::uint64_t seed = 0; seed < kTypes; ++seed) {
    const Form form = seed % 4 == 0 && has_progress_hook() ? Form::nonblocking : Form::blocking;
    expect_the_mpis_layout(odd_type(seed).get(), 1 + static_cast<int>(seed % 5), seed, form);
  }
  EXPECT_EQ(accelerated.gain(), 2 * kTypes);
}

TEST(Datatypes, PairTypesKeepTheirPadding) {
  for (MPI_Datatype type :
       {MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_LONG_DOUBLE_INT, MPI_2INT}) {
    try_type(type, 500, 1);
  }
}

TEST(Datatypes, MayHaveANegativeLowerBoundOrExtent) {
  const std::array<MPI_Aint, 2> addresses{-40, -16};
  try_type(Type(MPI_Type_create_hindexed_block, 2, 3, addresses.data(), MPI_INT).get(), 90'000, 2);
  try_type(Type(MPI_Type_create_hindexed_block, 1, 3, addresses.data(), MPI_INT).get(), 90'000, 3);
  try_type(Type(MPI_Type_create_resized, MPI_DOUBLE, 0, -8).get(), 200, 4);
}

TEST(Datatypes, OneElementMayBeLargerThanAChunk) {
  try_type(Type(MPI_Type_vector, 30'001, 3, 5, MPI_INT).get(), 1, 5);
}

TEST(Datatypes, FromFortranKindsAreNotFreed) {
  MPI_Datatype kind = MPI_DATATYPE_NULL;
  MPI_Type_create_f90_integer(9, &kind);
  try_type(Type(MPI_Type_vector, 3, 1, 2, kind).get(), 100, 6);
  try_type(kind, 100, 7);
}

#if MPI_VERSION >= 4
TEST(Datatypes, FromLargeCountConstructors) {
  const std::array<MPI_Count, 2> lengths{2, 1};
  const std::array<MPI_Count, 2> displacements{1, 16};
  const std::array<MPI_Count, 2> sizes{5, 20};
  const std::array<int, 2> kinds{MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
  const std::array<int, 2> block_sizes{2, MPI_DISTRIBUTE_DFLT_DARG};
  const std::array grid{2, 3};
  const std::array types{MPI_SHORT, MPI_INT};
  try_type(Type(MPI_Type_contiguous_c, 3, MPI_SHORT_INT).get(), 300, 1);
  try_type(Type(MPI_Type_vector_c, 3, 2, 4, MPI_INT).get(), 300, 2);
  try_type(Type(MPI_Type_create_hvector_c, 3, 2, 11, MPI_INT).get(), 300, 3);
  try_type(Type(MPI_Type_indexed_c, 2, lengths.data(), displacements.data(), MPI_INT).get(), 300, 4);
  try_type(Type(MPI_Type_create_hindexed_block_c, 2, 2, displacements.data(), MPI_INT).get(), 300, 5);
  try_type(Type(MPI_Type_create_struct_c, 2, lengths.data(), displacements.data(), types.data()).get(), 300,
           6);
  try_type(Type(MPI_Type_create_subarray_c, 2, sizes.data(), lengths.data(), displacements.data(),
                MPI_ORDER_C, MPI_INT)
               .get(),
           300, 7);
  try_type(Type(MPI_Type_create_darray_c, 6, 4, 2, sizes.data(), kinds.data(), block_sizes.data(),
                grid.data(), MPI_ORDER_FORTRAN, MPI_INT)
               .get(),
           300, 8);
}
#endif

}  // namespace carpool::testing
