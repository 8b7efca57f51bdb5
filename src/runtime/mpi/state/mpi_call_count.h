// MPICH counts a communicator's Barrier, Bcast and reduction calls. From the fifth it uses shared memory, if
// its node has some left, and then adds in another order (posix_coll_release_gather.h). Calls that we serve
// would be missing from that count, and later sums would get other last bits. So the first of each kind are
// followed by a call of the same size to the MPI, on scratch memory.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/engine/combiner.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

class MpiCallCount {
 public:
  explicit MpiCallCount(int counted_calls) : counted_calls_(counted_calls) {}

  // Collective. `bytes` is the same on all ranks.
  void make_up_for(const Agenda& agenda, std::size_t bytes, MPI_Comm comm) {
    if (counted_calls_ == 0 || agenda.kind == Agenda::gather ||
        (agenda.kind == Agenda::broadcast && bytes == 0))
      return;
    const auto size_class = std::ranges::upper_bound(kFirstSizes, bytes) - kFirstSizes.begin();
    int& calls = calls_[agenda.kind][size_class];
    if (calls == counted_calls_) return;
    ++calls;
    std::vector<char> scratch(bytes);
    const auto count = static_cast<int>(bytes);
    if (agenda.kind == Agenda::barrier) check(mpi().Barrier(comm));
    if (agenda.kind == Agenda::broadcast)
      check(mpi().Bcast(scratch.data(), count, mpi().byte, agenda.root, comm));
    if (agenda.kind == Agenda::reduction)
      check(mpi().Allreduce(MPI_IN_PLACE, scratch.data(), count, mpi().byte, mpi().bitwise_or, comm));
  }

 private:
  // From these sizes on MPICH chooses other algorithms, not all of which count (maint/tuning/coll/ch4).
  static constexpr std::array<std::size_t, 2> kFirstSizes{2049, 12288};

  int counted_calls_;
  std::array<std::array<int, kFirstSizes.size() + 1>, Agenda::reduction + 1> calls_{};
};

}  // namespace carpool::runtime
