#include "buffer/packing.h"

#include <vector>

#include "host_mpi/handles.h"
#include "node/stores.h"

namespace carpool {
namespace {

// A length that is known when compiling turns each copy into one or two moves.
template <Direction Way, std::size_t KnownBytes>
std::byte* copy_runs(const Runs& runs, std::byte* packed) {
  const std::size_t bytes = KnownBytes != 0 ? KnownBytes : runs.bytes_each;
  std::uintptr_t start = runs.start;
  for (std::size_t left = runs.count; left > 0; --left) {
    auto* run = reinterpret_cast<std::byte*>(start);
    copy_bytes(Way == Direction::pack ? packed : run, Way == Direction::pack ? run : packed, bytes);
    packed += bytes;
    start += static_cast<std::uintptr_t>(runs.stride);
  }
  return packed;
}

template <Direction Way>
void copy_all_runs(const Packing& packing) {
  auto visit = [packed = packing.packed.data()](const Runs& runs) mutable {
    switch (runs.bytes_each) {
      case 4: packed = copy_runs<Way, 4>(runs, packed); break;
      case 8: packed = copy_runs<Way, 8>(runs, packed); break;
      case 16: packed = copy_runs<Way, 16>(runs, packed); break;
      default: packed = copy_runs<Way, 0>(runs, packed);
    }
  };
  for_each_run(packing.type.element, packing.origin, packing.offset, packing.packed.size(), visit);
}

// Gathers runs into few messages, since each message may cost a device operation.
class MpiCopier {
 public:
  MpiCopier(const Packing& packing, const MpiNetwork& network)
      : network_(network), direction_(packing.direction), packed_(packing.packed.data()) {}

  void operator()(const Runs& runs) {
    for (std::size_t index = 0; index < runs.count; ++index) {
      add(runs.start + index * static_cast<std::uintptr_t>(runs.stride), runs.bytes_each);
    }
  }

  void flush() {
    if (bytes_ == 0) return;
    // An MPI tells the kind of memory from the buffer's address, so the first run gives that.
    Message elements{reinterpret_cast<void*>(first_), static_cast<std::int64_t>(bytes_)};
    MPI_Datatype runs{};
    OwnedType owner;
    if (lengths_.size() > 1) {
      check(mpi().Type_create_hindexed(static_cast<int>(lengths_.size()), lengths_.data(), places_.data(),
                                       mpi().byte, &runs));
      owner = OwnedType(runs);
      check(mpi().Type_commit(&runs));
      elements = {elements.start, 1, &runs};
    }
    const Message packed = Message::of({packed_, bytes_});
    network_.copy(direction_ == Direction::pack ? elements : packed,
                  direction_ == Direction::pack ? packed : elements);
    packed_ += std::exchange(bytes_, 0);
    lengths_.clear();
    places_.clear();
  }

 private:
  static constexpr std::size_t kMostRuns = 4096;

  void add(std::uintptr_t start, std::size_t bytes) {
    if (lengths_.empty()) first_ = start;
    lengths_.push_back(static_cast<int>(bytes));  // No copy is larger than the staging memory.
    places_.push_back(static_cast<MPI_Aint>(start - first_));
    bytes_ += bytes;
    if (lengths_.size() == kMostRuns) flush();
  }

  const MpiNetwork& network_;
  Direction direction_;
  std::byte* packed_;
  std::uintptr_t first_ = 0;
  std::size_t bytes_ = 0;
  std::vector<int> lengths_;
  std::vector<MPI_Aint> places_;
};

}  // namespace

void copy_on_host(const Packing& packing) {
  if (packing.direction == Direction::pack) {
    copy_all_runs<Direction::pack>(packing);
  } else {
    copy_all_runs<Direction::unpack>(packing);
  }
}

void copy_through_mpi(const Packing& packing, const MpiNetwork& network) {
  MpiCopier copier(packing, network);
  const Shape& element = packing.type.element;
  const std::size_t end = packing.offset + packing.packed.size();
  for_each_run(packing.type.is_gapless(end) ? Shape::run(end).shifted(element.offset) : element,
               packing.origin, packing.offset, packing.packed.size(), copier);
  copier.flush();
}

}  // namespace carpool
