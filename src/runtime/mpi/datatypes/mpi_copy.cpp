#include "runtime/mpi/datatypes/mpi_copy.h"

#include <climits>
#include <vector>

#include "runtime/mpi/host/handles.h"

namespace carpool::runtime {
namespace {

// A message to this same rank, of runs that are contiguous on the host.
class SelfMessage {
 public:
  SelfMessage(Direction direction, const MpiNetwork& network) : direction_(direction), network_(network) {}

  void add(std::uintptr_t device, std::byte* host, std::size_t bytes) {
    constexpr std::size_t kMostRuns = 16384;
    if (lengths_.size() == kMostRuns || host != packed_.data() + packed_.size()) send();
    if (lengths_.empty()) {
      first_ = device;
      packed_ = {host, 0};
    }
    lengths_.push_back(static_cast<int>(bytes));  // No copy is larger than the staging memory.
    displacements_.push_back(static_cast<MPI_Aint>(device - first_));
    packed_ = {packed_.data(), packed_.size() + bytes};
  }

  void send() {
    if (lengths_.empty()) return;
    // An MPI infers the kind of memory from the buffer's address, so that must be the first run's.
    Message elements{reinterpret_cast<void*>(first_), std::ssize(packed_)};
    MPI_Datatype runs{};
    OwnedType owner;
    if (lengths_.size() > 1) {
      check(mpi().Type_create_hindexed(static_cast<int>(lengths_.size()), lengths_.data(),
                                       displacements_.data(), mpi().byte, &runs));
      owner = OwnedType(runs);
      check(mpi().Type_commit(&runs));
      elements = {elements.start, 1, handle_of(runs)};
    }
    const Message packed = Message::of(packed_);
    network_.copy(direction_ == Direction::pack ? elements : packed,
                  direction_ == Direction::pack ? packed : elements);
    lengths_.clear();
    displacements_.clear();
  }

 private:
  Direction direction_;
  const MpiNetwork& network_;
  std::uintptr_t first_ = 0;
  std::span<std::byte> packed_;
  std::vector<int> lengths_;
  std::vector<MPI_Aint> displacements_;
};

}  // namespace

// A block is cut only where an int cannot count it.
void MpiCopier::copy_block(Direction direction, const BlockList& list, int peer,
                           std::span<std::byte> packed) const {
  const Datatype& element = *list.type(peer).description;
  MPI_Datatype type = type_of(list.type(peer).handle);
  if (element.size() > INT_MAX) throw MpiError(MPI_ERR_COUNT);
  for (std::uintptr_t origin = list.origin_of(peer); !packed.empty();) {
    const auto count = static_cast<int>(std::min<std::size_t>(packed.size(), INT_MAX) / element.size());
    const int bytes = count * static_cast<int>(element.size());
    auto* elements = reinterpret_cast<void*>(origin);
    int position = 0;
    check(direction == Direction::pack
              ? mpi().Pack(elements, count, type, packed.data(), bytes, &position, comm_)
              : mpi().Unpack(packed.data(), bytes, &position, elements, count, type, comm_));
    origin += count * static_cast<std::uintptr_t>(element.extent());
    packed = packed.subspan(bytes);
  }
}

void MpiCopier::copy_runs(Direction direction, std::span<const DeviceRuns> all) const {
  SelfMessage message(direction, network_);
  for (const DeviceRuns& runs : all) {
    for (std::size_t run = 0; run < runs.count; ++run)
      message.add(runs.device + run * runs.stride, runs.host + run * runs.bytes_each, runs.bytes_each);
  }
  message.send();
}

}  // namespace carpool::runtime
