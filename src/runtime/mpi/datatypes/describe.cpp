// Rebuilds a type map from the calls that made it, as chapter 5 of the MPI standard defines them.
// Extents always come from the MPI, which alone knows its padding.
#include "runtime/mpi/datatypes/describe.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/mpi/datatypes/type_contents.h"

namespace carpool::runtime {
namespace {

using Numbers = std::vector<std::int64_t>;

struct Bounds {
  MPI_Aint lower = 0;
  MPI_Aint extent = 0;
};

Bounds bounds_of(MPI_Datatype type, decltype(Mpi::Type_get_extent) query) {
  Bounds bounds;
  check(query(type, &bounds.lower, &bounds.extent));
  return bounds;
}

Numbers take(TypeContents& contents, std::int64_t (TypeContents::*next)(), std::int64_t count) {
  Numbers numbers(count);
  for (std::int64_t& number : numbers) number = (contents.*next)();
  return numbers;
}

Dataloop loop_of(MPI_Datatype type);

// NOLINTBEGIN(misc-no-recursion): as deep as the user's type is nested

struct OldType {
  Dataloop loop;
  std::ptrdiff_t extent;

  explicit OldType(MPI_Datatype type)
      : loop(loop_of(type)), extent(bounds_of(type, mpi().Type_get_extent).extent) {}

  Dataloop times(std::int64_t count) const { return loop.repeated(count, extent); }
};

// A predefined type with a gap is a value and an int, such as MPI_SHORT_INT.
Dataloop predefined_loop(MPI_Datatype type) {
  const std::size_t size = size_of(type);
  const MPI_Aint span = bounds_of(type, mpi().Type_get_true_extent).extent;
  if (size == 0 || std::cmp_equal(size, span)) return Dataloop::run(size);
  DataloopList pair(2);
  pair.add(Dataloop::run(size - sizeof(int)));
  pair.add(Dataloop::run(sizeof(int)).shifted(span - static_cast<MPI_Aint>(sizeof(int))));
  return std::move(pair).finish();
}

Dataloop vector_loop(TypeContents& contents, bool stride_in_bytes) {
  const OldType old(contents.old_type(0));
  const std::int64_t count = contents.next_count();
  const std::int64_t length = contents.next_count();
  const std::int64_t stride = stride_in_bytes ? contents.next_address() : contents.next_count() * old.extent;
  return old.times(length).repeated(count, stride);
}

Dataloop indexed_loop(TypeContents& contents, bool displacements_in_bytes, bool one_length) {
  const OldType old(contents.old_type(0));
  const std::int64_t count = contents.next_count();
  const Numbers lengths = take(contents, &TypeContents::next_count, one_length ? 1 : count);
  DataloopList blocks(count);
  Dataloop block;
  for (std::size_t index = 0; std::cmp_less(index, count); ++index) {
    if (index < lengths.size()) block = old.times(lengths[index]);
    blocks.add(block, displacements_in_bytes ? contents.next_address() : contents.next_count() * old.extent);
  }
  return std::move(blocks).finish();
}

Dataloop struct_loop(TypeContents& contents) {
  const Numbers lengths = take(contents, &TypeContents::next_count, contents.next_count());
  DataloopList fields(lengths.size());
  for (std::size_t field = 0; field < lengths.size(); ++field) {
    const std::int64_t displacement = contents.next_address();
    if (lengths[field] > 0)
      fields.add(OldType(contents.old_type(field)).times(lengths[field]).shifted(displacement));
  }
  return std::move(fields).finish();
}

// Applies `select` to each dimension of an array, from the one that varies fastest.
template <typename Select>
Dataloop array_loop(TypeContents& contents, const Numbers& sizes, const Select& select) {
  const bool last_is_fastest = contents.next_integer() == MPI_ORDER_C;
  OldType slice(contents.old_type(0));
  for (std::size_t turn = 0; turn < sizes.size(); ++turn) {
    const std::size_t dimension = last_is_fastest ? sizes.size() - 1 - turn : turn;
    slice.loop = select(slice, dimension);
    slice.extent *= sizes[dimension];
  }
  return slice.loop;
}

Dataloop subarray_loop(TypeContents& contents) {
  const std::int64_t dimensions = contents.next_integer();
  const Numbers sizes = take(contents, &TypeContents::next_count, dimensions);
  const Numbers lengths = take(contents, &TypeContents::next_count, dimensions);
  const Numbers starts = take(contents, &TypeContents::next_count, dimensions);
  return array_loop(contents, sizes, [&](const OldType& slice, std::size_t dimension) {
    return slice.times(lengths[dimension]).shifted(starts[dimension] * slice.extent);
  });
}

// The part of one of `owners` in a block-cyclic distribution of `size` slices.
Dataloop block_cyclic_loop(const OldType& slice, std::int64_t size, std::int64_t block, std::int64_t owners,
                           std::int64_t owner) {
  const std::int64_t cycle = block * owners;
  const std::int64_t whole_cycles = size / cycle;
  const std::int64_t last_block = std::clamp(size % cycle - owner * block, std::int64_t{0}, block);
  DataloopList blocks(2);
  blocks.add(slice.times(block).repeated(whole_cycles, cycle * slice.extent));
  blocks.add(slice.times(last_block).shifted(whole_cycles * cycle * slice.extent));
  return std::move(blocks).finish().shifted(owner * block * slice.extent);
}

Dataloop darray_loop(TypeContents& contents) {
  contents.next_integer();  // The number of processes, which the grid gives again.
  std::int64_t rank = contents.next_integer();
  const std::int64_t dimensions = contents.next_integer();
  const Numbers sizes = take(contents, &TypeContents::next_count, dimensions);
  const Numbers distributions = take(contents, &TypeContents::next_integer, dimensions);
  const Numbers blocks = take(contents, &TypeContents::next_integer, dimensions);
  const Numbers grid = take(contents, &TypeContents::next_integer, dimensions);

  Numbers coordinates(dimensions);  // The process grid is in C's order, whatever the array's.
  for (std::size_t dimension = grid.size(); dimension-- > 0; rank /= grid[dimension]) {
    coordinates[dimension] = rank % grid[dimension];
  }
  return array_loop(contents, sizes, [&](const OldType& slice, std::size_t d) {
    if (distributions[d] == MPI_DISTRIBUTE_NONE && grid[d] == 1) return slice.times(sizes[d]);
    const std::int64_t usual =
        distributions[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (sizes[d] + grid[d] - 1) / grid[d];
    const bool is_usual = distributions[d] == MPI_DISTRIBUTE_NONE || blocks[d] == MPI_DISTRIBUTE_DFLT_DARG;
    return block_cyclic_loop(slice, sizes[d], is_usual ? usual : blocks[d], grid[d], coordinates[d]);
  });
}

Dataloop loop_of(MPI_Datatype type) {
  if (TypeContents::is_predefined(type)) return predefined_loop(type);
  if (size_of(type) == 0) return {};
  TypeContents contents(type);
  switch (contents.combiner()) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return loop_of(contents.old_type(0));
    case MPI_COMBINER_CONTIGUOUS: return OldType(contents.old_type(0)).times(contents.next_count());
    case MPI_COMBINER_VECTOR: return vector_loop(contents, false);
    case MPI_COMBINER_HVECTOR: return vector_loop(contents, true);
    case MPI_COMBINER_INDEXED: return indexed_loop(contents, false, false);
    case MPI_COMBINER_HINDEXED: return indexed_loop(contents, true, false);
    case MPI_COMBINER_INDEXED_BLOCK: return indexed_loop(contents, false, true);
    case MPI_COMBINER_HINDEXED_BLOCK: return indexed_loop(contents, true, true);
    case MPI_COMBINER_STRUCT: return struct_loop(contents);
    case MPI_COMBINER_SUBARRAY: return subarray_loop(contents);
    case MPI_COMBINER_DARRAY: return darray_loop(contents);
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
  Dataloop element = loop_of(type).as_unit();
  if (element.bytes() != size_of(type)) return describe_as_opaque(type);
  element.stride = bounds_of(type, mpi().Type_get_extent).extent;
  return {element, bounds_of(type, mpi().Type_get_true_extent).lower};
}

}  // namespace carpool::runtime
