#include "support/alltoall_call.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

namespace carpool::testing {
namespace {

bool is_listed(const AlltoallSpec& spec) {
  return spec.listed || spec.typed || spec.sizes.spread != Spread::equal;
}

std::vector<std::size_t> block_bytes(const AlltoallSpec& spec, bool outgoing) {
  const int rank = rank_in(spec.comm);
  std::vector<std::size_t> bytes(size_of(spec.comm));
  for (int peer = 0; std::size_t & block : bytes) {
    block = (outgoing ? spec.sizes.of(rank, peer) : spec.sizes.of(peer, rank)) * spec.unit_bytes;
    ++peer;
  }
  return bytes;
}

template <typename Count, typename Displacement>
struct Lists {
  Lists(const Array& array, bool typed)
      : counts(array.counts.begin(), array.counts.end()),
        displacements(array.displacements.begin(), array.displacements.end()),
        types(counts.size(), array.type()) {
    for (std::size_t peer = 0; typed && peer < counts.size(); ++peer) {
      displacements[peer] *= static_cast<Displacement>(array.extent());
      if ((peer + rank_in()) % 2 == 0 || counts[peer] == 0) continue;
      types[peer] = own_types.emplace_back(MPI_Type_contiguous, array.counts[peer], array.type()).get();
      counts[peer] = 1;
    }
  }

  std::vector<Count> counts;
  std::vector<Displacement> displacements;
  std::vector<MPI_Datatype> types;
  std::deque<Type> own_types;
};

struct Buffers {
  const void* from;
  Array& send;
  Array& receive;
  std::array<std::deque<Type>, 2>& own_types;
};

template <typename Count, typename Displacement, typename... Rest>
int call_one_of(auto equal, auto listed, auto typed, const AlltoallSpec& spec, const Buffers& buffers,
                Rest... rest) {
  // The MPI may read the lists until the call ends.
  static thread_local std::deque<Lists<Count, Displacement>> kept;
  constexpr std::size_t kMostKept = 400;
  while (kept.size() > kMostKept) kept.pop_back();
  auto& out = kept.emplace_front(buffers.send, spec.typed);
  auto& in = kept.emplace_front(buffers.receive, spec.typed);
  void* to = buffers.receive.origin();
  int result = MPI_SUCCESS;
  if (spec.typed) {
    result = typed(buffers.from, out.counts.data(), out.displacements.data(), out.types.data(), to,
                   in.counts.data(), in.displacements.data(), in.types.data(), spec.comm, rest...);
  } else if (is_listed(spec)) {
    result = listed(buffers.from, out.counts.data(), out.displacements.data(), spec.send_type, to,
                    in.counts.data(), in.displacements.data(), spec.receive_type, spec.comm, rest...);
  } else {
    result = equal(buffers.from, out.counts[0], spec.send_type, to, in.counts[0], spec.receive_type,
                   spec.comm, rest...);
  }
  buffers.own_types = {std::move(out.own_types), std::move(in.own_types)};
  return result;
}

int call_mpi(const AlltoallSpec& spec, const Buffers& buffers, MPI_Request* request) {
#if MPI_VERSION >= 4
  if (spec.large_counts && spec.form == Form::blocking)
    return call_one_of<MPI_Count, MPI_Aint>(MPI_Alltoall_c, MPI_Alltoallv_c, MPI_Alltoallw_c, spec, buffers);
  if (spec.large_counts && spec.form == Form::nonblocking) {
    return call_one_of<MPI_Count, MPI_Aint>(MPI_Ialltoall_c, MPI_Ialltoallv_c, MPI_Ialltoallw_c, spec,
                                            buffers, request);
  }
  if (spec.large_counts) {
    return call_one_of<MPI_Count, MPI_Aint>(MPI_Alltoall_init_c, MPI_Alltoallv_init_c, MPI_Alltoallw_init_c,
                                            spec, buffers, MPI_INFO_NULL, request);
  }
#endif
  if (spec.form == Form::blocking)
    return call_one_of<int, int>(MPI_Alltoall, MPI_Alltoallv, MPI_Alltoallw, spec, buffers);
  if (spec.form == Form::nonblocking)
    return call_one_of<int, int>(MPI_Ialltoall, MPI_Ialltoallv, MPI_Ialltoallw, spec, buffers, request);
  return call_one_of<int, int>(MPI_Alltoall_init, MPI_Alltoallv_init, MPI_Alltoallw_init, spec, buffers,
                               MPI_INFO_NULL, request);
}

}  // namespace

AlltoallCall::AlltoallCall(const AlltoallSpec& spec)
    : spec_(spec),
      rank_(rank_in(spec.comm)),
      send_(spec.send_type, block_bytes(spec, true), is_listed(spec)),
      receive_(spec.receive_type, block_bytes(spec, false), is_listed(spec)),
      expected_(receive_) {
  refill();
  const void* from = spec.sizes.in_place ? MPI_IN_PLACE : send_.origin();
  EXPECT_EQ(call_mpi(spec, {from, send_, receive_, own_types_}, &request), MPI_SUCCESS);
  // Open MPI by itself does not hold on to the types of a persistent call.
  if (spec.form != Form::persistent) own_types_ = {};
}

AlltoallCall::~AlltoallCall() {
  EXPECT_EQ(request != MPI_REQUEST_NULL, spec_.form == Form::persistent);
  if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
}

void AlltoallCall::refill() {
  const Sizes& sizes = spec_.sizes;
  const std::uint64_t seed = sizes.seed + 1000 * fills_++;
  for (int peer = 0; peer < static_cast<int>(send_.counts.size()); ++peer) {
    (sizes.in_place ? receive_ : send_)
        .put(peer, payload(seed, rank_, peer, sizes.of(rank_, peer) * spec_.unit_bytes));
    expected_.put(peer, payload(seed, peer, rank_, sizes.of(peer, rank_) * spec_.unit_bytes));
  }
}

void AlltoallCall::check() {
  // The buffer is ours again, so no peer may notice this.
  std::fill(send_.bytes.begin(), send_.bytes.end(), kUntouched);
  ASSERT_TRUE(receive_.bytes == expected_.bytes)
      << "seed " << spec_.sizes.seed << ", up to " << spec_.sizes.largest * spec_.unit_bytes
      << " bytes, in place " << spec_.sizes.in_place << ", form " << static_cast<int>(spec_.form);
}

void AlltoallCall::wait_and_check() {
  // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): the constructor or MPI_Start has started it
  ASSERT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
  check();
}

void AlltoallSpec::run_on_any_path() const {
  AlltoallCall call(*this);
  if (form == Form::persistent) MPI_Start(&call.request);
  call.wait_and_check();
}

void AlltoallSpec::run() const {
  const Counter served(form == Form::blocking || has_progress_hook() ? "accelerated" : "no_hook");
  run_on_any_path();
  ASSERT_EQ(served.gain(), 1);
}

}  // namespace carpool::testing
