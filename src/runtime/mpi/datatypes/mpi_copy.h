#pragma once

#include "runtime/memory/copier.h"
#include "runtime/mpi/host/mpi_network.h"

namespace carpool::runtime {

// A block goes through MPI_Pack or MPI_Unpack, and runs go in a message to this same rank.
class MpiCopier final : public Copier {
 public:
  // Errors on `private_comm` must return.
  MpiCopier(const MpiNetwork& network, MPI_Comm private_comm) : network_(network), comm_(private_comm) {}

  void copy_block(Direction direction, const BlockList& list, int peer,
                  std::span<std::byte> packed) const override;
  void copy_runs(Direction direction, std::span<const DeviceRuns> all) const override;

 private:
  const MpiNetwork& network_;
  MPI_Comm comm_;
};

}  // namespace carpool::runtime
