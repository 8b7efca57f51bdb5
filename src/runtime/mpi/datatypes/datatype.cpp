// Rebuilds a type map from the calls that made it, as chapter 5 of the MPI standard defines them.
// Extents always come from the MPI, which alone knows its padding.
#include "runtime/mpi/datatypes/datatype.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/mpi/datatypes/type_contents.h"

namespace carpool::runtime {
namespace {

using Numbers = std::vector<std::int64_t>;
using Next = std::int64_t (TypeContents::*)();

struct Bounds {
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
};

Bounds bounds_of(MPI_Datatype type, decltype(Mpi::Type_get_extent) query) {
  Bounds bounds;
  check(query(type, &bounds.lower, &bounds.extent));
  return bounds;
}

Numbers take(TypeContents& recipe, Next next, std::int64_t count) {
  Numbers numbers(count);
  for (std::int64_t& number : numbers) number = (recipe.*next)();
  return numbers;
}

Dataloop shape_of(MPI_Datatype type);

// NOLINTBEGIN(misc-no-recursion): as deep as the user's type is nested

struct Ingredient {
  Dataloop shape;
  std::ptrdiff_t extent;

  explicit Ingredient(MPI_Datatype type)
      : shape(shape_of(type)), extent(bounds_of(type, mpi().Type_get_extent).extent) {}

  Dataloop times(std::int64_t count) const { return shape.repeated(count, extent); }
};

// A predefined type with a gap is a value and an int, such as MPI_SHORT_INT.
Dataloop predefined_shape(MPI_Datatype type) {
  const std::size_t size = size_of(type);
  const MPI_Aint span = bounds_of(type, mpi().Type_get_true_extent).extent;
  if (size == 0 || std::cmp_equal(size, span)) return Dataloop::run(size);
  DataloopList pair(2);
  pair.add(Dataloop::run(size - sizeof(int)));
  pair.add(Dataloop::run(sizeof(int)).shifted(span - static_cast<MPI_Aint>(sizeof(int))));
  return std::move(pair).finish();
}

Dataloop vector_shape(TypeContents& recipe, bool stride_in_bytes) {
  const Ingredient old(recipe.old_type(0));
  const std::int64_t count = recipe.next_count();
  const std::int64_t length = recipe.next_count();
  const std::int64_t stride = stride_in_bytes ? recipe.next_address() : recipe.next_count() * old.extent;
  return old.times(length).repeated(count, stride);
}

Dataloop indexed_shape(TypeContents& recipe, bool places_in_bytes, bool one_length) {
  const Ingredient old(recipe.old_type(0));
  const std::int64_t count = recipe.next_count();
  const Numbers lengths = take(recipe, &TypeContents::next_count, one_length ? 1 : count);
  DataloopList blocks(count);
  Dataloop block;
  for (std::size_t index = 0; std::cmp_less(index, count); ++index) {
    if (index < lengths.size()) block = old.times(lengths[index]);
    blocks.add(block, places_in_bytes ? recipe.next_address() : recipe.next_count() * old.extent);
  }
  return std::move(blocks).finish();
}

Dataloop struct_shape(TypeContents& recipe) {
  const Numbers lengths = take(recipe, &TypeContents::next_count, recipe.next_count());
  DataloopList fields(lengths.size());
  for (std::size_t field = 0; field < lengths.size(); ++field) {
    const std::int64_t place = recipe.next_address();
    if (lengths[field] > 0)
      fields.add(Ingredient(recipe.old_type(field)).times(lengths[field]).shifted(place));
  }
  return std::move(fields).finish();
}

// Applies `select` to each dimension of an array, from the one that varies fastest.
template <typename Select>
Dataloop array_shape(TypeContents& recipe, const Numbers& sizes, const Select& select) {
  const bool last_is_fastest = recipe.next_integer() == MPI_ORDER_C;
  Ingredient slice(recipe.old_type(0));
  for (std::size_t turn = 0; turn < sizes.size(); ++turn) {
    const std::size_t dimension = last_is_fastest ? sizes.size() - 1 - turn : turn;
    slice.shape = select(slice, dimension);
    slice.extent *= sizes[dimension];
  }
  return slice.shape;
}

Dataloop subarray_shape(TypeContents& recipe) {
  const std::int64_t dimensions = recipe.next_integer();
  const Numbers sizes = take(recipe, &TypeContents::next_count, dimensions);
  const Numbers lengths = take(recipe, &TypeContents::next_count, dimensions);
  const Numbers starts = take(recipe, &TypeContents::next_count, dimensions);
  return array_shape(recipe, sizes, [&](const Ingredient& slice, std::size_t dimension) {
    return slice.times(lengths[dimension]).shifted(starts[dimension] * slice.extent);
  });
}

// What one of `owners` gets when `size` slices are dealt out `hand` at a time.
Dataloop dealt_shape(const Ingredient& slice, std::int64_t size, std::int64_t hand, std::int64_t owners,
                     std::int64_t owner) {
  const std::int64_t round = hand * owners;
  const std::int64_t whole_rounds = size / round;
  const std::int64_t last_hand = std::clamp(size % round - owner * hand, std::int64_t{0}, hand);
  DataloopList hands(2);
  hands.add(slice.times(hand).repeated(whole_rounds, round * slice.extent));
  hands.add(slice.times(last_hand).shifted(whole_rounds * round * slice.extent));
  return std::move(hands).finish().shifted(owner * hand * slice.extent);
}

Dataloop darray_shape(TypeContents& recipe) {
  recipe.next_integer();  // The number of processes, which the grid gives again.
  std::int64_t rank = recipe.next_integer();
  const std::int64_t dimensions = recipe.next_integer();
  const Numbers sizes = take(recipe, &TypeContents::next_count, dimensions);
  const Numbers distributions = take(recipe, &TypeContents::next_integer, dimensions);
  const Numbers hands = take(recipe, &TypeContents::next_integer, dimensions);
  const Numbers grid = take(recipe, &TypeContents::next_integer, dimensions);

  Numbers coordinates(dimensions);  // The process grid is in C's order, whatever the array's.
  for (std::size_t dimension = grid.size(); dimension-- > 0; rank /= grid[dimension]) {
    coordinates[dimension] = rank % grid[dimension];
  }
  return array_shape(recipe, sizes, [&](const Ingredient& slice, std::size_t d) {
    if (distributions[d] == MPI_DISTRIBUTE_NONE && grid[d] == 1) return slice.times(sizes[d]);
    const std::int64_t usual =
        distributions[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
    const bool is_usual = distributions[d] == MPI_DISTRIBUTE_NONE || hands[d] == MPI_DISTRIBUTE_DFLT_DARG;
    return dealt_shape(slice, sizes[d], is_usual ? usual : hands[d], grid[d], coordinates[d]);
  });
}

Dataloop shape_of(MPI_Datatype type) {
  if (TypeContents::is_predefined(type)) return predefined_shape(type);
  if (size_of(type) == 0) return {};
  TypeContents recipe(type);
  switch (recipe.combiner()) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return shape_of(recipe.old_type(0));
    case MPI_COMBINER_CONTIGUOUS: return Ingredient(recipe.old_type(0)).times(recipe.next_count());
    case MPI_COMBINER_VECTOR: return vector_shape(recipe, false);
    case MPI_COMBINER_HVECTOR: return vector_shape(recipe, true);
    case MPI_COMBINER_INDEXED: return indexed_shape(recipe, false, false);
    case MPI_COMBINER_HINDEXED: return indexed_shape(recipe, true, false);
    case MPI_COMBINER_INDEXED_BLOCK: return indexed_shape(recipe, false, true);
    case MPI_COMBINER_HINDEXED_BLOCK: return indexed_shape(recipe, true, true);
    case MPI_COMBINER_STRUCT: return struct_shape(recipe);
    case MPI_COMBINER_SUBARRAY: return subarray_shape(recipe);
    case MPI_COMBINER_DARRAY: return darray_shape(recipe);
    default: return {};
  }
}

// NOLINTEND(misc-no-recursion)

}  // namespace

std::size_t size_of(MPI_Datatype type) {
  return static_cast<std::size_t>(query<MPI_Count>(mpi().Type_size_x, type));
}

bool starts_at_its_origin(MPI_Datatype type) {
  return size_of(type) > 0 && bounds_of(type, mpi().Type_get_true_extent).lower == 0;
}

Datatype describe_as_opaque(MPI_Datatype type) {
  return {{0, 1, bounds_of(type, mpi().Type_get_extent).extent, size_of(type)},
          bounds_of(type, mpi().Type_get_true_extent).lower,
          true};
}

Datatype describe(MPI_Datatype type) {
  Dataloop element = shape_of(type).as_unit();
  if (element.bytes() != size_of(type)) return describe_as_opaque(type);
  element.stride = bounds_of(type, mpi().Type_get_extent).extent;
  return {element, bounds_of(type, mpi().Type_get_true_extent).lower};
}

}  // namespace carpool::runtime
