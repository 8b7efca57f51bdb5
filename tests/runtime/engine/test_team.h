#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <optional>
#include <vector>

#include "common/plan/layout.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/hierarchical/allgather.h"
#include "runtime/engine/hierarchical/allreduce.h"
#include "runtime/engine/hierarchical/barrier.h"
#include "runtime/engine/hierarchical/bcast.h"
#include "runtime/engine/reduce/combiner.h"
#include "runtime/engine/team.h"
#include "runtime/engine/test_buffer.h"
#include "support/cluster.h"
#include "support/in_process_network.h"

namespace carpool::testing {

using namespace runtime;

// One call of all ranks: an all-to-all, unless it names a hierarchical collective.
struct CallSpec {
  Sizes sizes;
  Config config{};
  const Algorithm* hierarchical = nullptr;
  bool is_alltoall = false;  // All ranks know that the blocks are equal.
  // Erroneous: some ranks expect other sizes than are sent. In a hierarchical collective only the last does.
  bool has_wrong_counts = false;
};

// One rank's buffers and arguments for a call. Some ranks' blocks are contiguous, and others' are not.
class RankCall final : Combiner {
 public:
  RankCall(const CallSpec& spec, int rank, const Layout& layout);

  CollectiveArgs& call() { return call_; }

  void check_and_add_to(Traffic& total) const;

 private:
  std::size_t element_bytes() const override { return 4; }
  // A product of small matrices, so that any other order of the operands shows.
  void combine(const std::byte* earlier, std::span<std::byte> later) const override;

  int root() const { return static_cast<int>(spec_.sizes.seed % static_cast<std::uint64_t>(ranks_)); }
  bool in_place() const { return spec_.sizes.in_place || spec_.hierarchical == &kBcast; }
  bool is_plain(int side) const { return pair_seed(spec_.sizes.seed, rank_, side) % 4 != 0; }

  Bytes block(int sender, int receiver) const;
  std::size_t room_for(int sender, std::size_t sent) const;
  void check_wrong_counts() const;
  std::vector<Bytes> sent() const;
  std::vector<Bytes> expected() const;
  std::vector<Bytes> before_the_call() const;

  CallSpec spec_;
  int rank_;
  int ranks_;
  const Layout& layout_;
  TestBuffer send_;
  TestBuffer receive_;
  CollectiveArgs call_;
};

// A team of all the cluster's ranks, which runs the real algorithms on an in-process network.
class TestTeam {
 public:
  explicit TestTeam(Cluster& cluster);

  NodeGroup& group(int rank) { return *configs_[rank].group; }
  const TeamConfig& config(int rank) const { return configs_[rank]; }
  Task& start(int rank, CollectiveArgs& call) { return teams_[rank].start(call); }
  Reason refusal() const { return refusal_; }
  const InProcessNetwork::Endpoint& network(int rank) const { return endpoints_[rank]; }

  // Both make the calls on all ranks, check every byte, and return the total traffic.
  // Here one thread advances the ranks in a seeded random order, and reports a deadlock.
  Traffic run_shuffled(const std::vector<CallSpec>& calls, std::uint64_t seed);
  // Here each rank has a thread, and waits as it would in a job.
  Traffic run_on_threads(const std::vector<CallSpec>& calls);

 private:
  Task& start(const CallSpec& spec, int rank, std::unique_ptr<RankCall>& rank_call);

  Cluster& cluster_;
  Reason refusal_ = Reason::none;
  InProcessNetwork network_;
  std::deque<InProcessNetwork::Endpoint> endpoints_;
  std::deque<TeamConfig> configs_;
  std::deque<Team> teams_;
};

// So little memory that modest blocks need many fragments and chunks.
Settings small_staging_settings(Cores cores = Cores::own);
std::vector<CallSpec> assorted_calls(std::uint64_t seed, int count, std::size_t largest);
// Mostly broadcasts, whose roots run ahead, with an occasional all-to-all between them.
std::vector<CallSpec> assorted_hierarchical_calls(std::uint64_t seed, int count);

struct Placement {
  NodeKeys nodes;
  Cores cores;
};

// Its tests, in several files, run on the placements that team_test.cpp lists.
class AnyPlacement : public ::testing::TestWithParam<Placement> {};

}  // namespace carpool::testing
