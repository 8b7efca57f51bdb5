#include "runtime/mpi/datatypes/mpi_copy.h"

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
      elements = {elements.start, 1, &runs};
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

void copy_through_mpi(Direction direction, std::span<const DeviceRuns> all, const MpiNetwork& network) {
  SelfMessage message(direction, network);
  for (const DeviceRuns& runs : all) {
    for (std::size_t run = 0; run < runs.count; ++run)
      message.add(runs.device + run * runs.stride, runs.host + run * runs.bytes_each, runs.bytes_each);
  }
  message.send();
}

}  // namespace carpool::runtime
