// MPICH counts a communicator's Barrier, Bcast and reduction calls. From the fifth it uses shared memory, if
// its node has some left, and then adds in another order (posix_coll_release_gather.h). Calls that we serve
// would be missing from that count, and later sums would get other last bits. So the first of each kind are
// followed by a call of the same size to the MPI, on scratch memory.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "common/operation.h"
#include "runtime/mpi/host/real_mpi.h"

namespace carpool::runtime {

class MpiCallCount {
 public:
  explicit MpiCallCount(int counted_calls) : counted_calls_(counted_calls) {}

  // Collective. `bytes` is the same on all ranks.
  void make_up_for(Operation operation, std::size_t bytes, int root, MPI_Comm comm) {
    const auto kind = std::ranges::find(kCounted, operation) - kCounted.begin();
    if (counted_calls_ == 0 || kind == std::ssize(kCounted) || (operation == Operation::bcast && bytes == 0))
      return;
    int& calls = calls_[kind][std::ranges::upper_bound(kFirstSizes, bytes) - kFirstSizes.begin()];
    if (calls == counted_calls_) return;
    ++calls;
    std::vector<char> scratch(bytes);
    const auto count = static_cast<int>(bytes);
    if (operation == Operation::barrier) check(mpi().Barrier(comm));
    if (operation == Operation::bcast) check(mpi().Bcast(scratch.data(), count, mpi().byte, root, comm));
    if (operation == Operation::allreduce)
      check(mpi().Allreduce(MPI_IN_PLACE, scratch.data(), count, mpi().byte, mpi().bitwise_or, comm));
  }

  // Whether a Reduce or a Scan, which broadcasts within a node, is among the first of its size class. Those
  // go to the MPI, since a second call would make the ranks wait for each other twice.
  bool must_pass(Operation operation, std::size_t size_class) {
    if (operation != Operation::reduce && operation != Operation::scan) return false;
    int& calls = passed_[{operation, size_class}];
    return calls < counted_calls_ && ++calls > 0;
  }

 private:
  static constexpr std::array kCounted{Operation::barrier, Operation::bcast, Operation::allreduce};
  // From these sizes on MPICH chooses other algorithms, not all of which count (maint/tuning/coll/ch4).
  static constexpr std::array<std::size_t, 2> kFirstSizes{2049, 12288};

  int counted_calls_;
  std::array<std::array<int, kFirstSizes.size() + 1>, kCounted.size()> calls_{};
  std::map<std::pair<Operation, std::size_t>, int> passed_;
};

}  // namespace carpool::runtime
