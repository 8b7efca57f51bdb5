// The real set-up and algorithms at the sizes of large machines, with every byte verified.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <random>

#include "runtime/engine/team.h"
#include "support/cluster.h"
#include "support/in_process_network.h"
#include "support/synthetic_call.h"
#include "tool/model/traffic_model.h"

namespace carpool::testing {

using namespace runtime;
using namespace tool;
namespace {

// All nodes share this host's memory, so their fragments are no larger than the blocks need.
Settings low_memory_settings(std::size_t bundle_limit) {
  Settings settings = default_settings();
  settings.staging_bytes = 2 * kMiB;
  settings.bundle_limit = bundle_limit;
  settings.single_copy = false;
  settings.cores = Cores::own;
  return settings;
}

class LargeJob {
 public:
  // If `loopback_ranks` is given, only the first node is present, and it receives its own bundles.
  LargeJob(NodeKeys nodes, const Settings& settings, int loopback_ranks = 0)
      : ranks_(nodes.size()),
        loopback_ranks_(loopback_ranks),
        cluster_(std::move(nodes), settings, loopback_ranks),
        outcomes_(cluster_.set_up()),
        network_(loopback_ranks > 0) {
    for (int rank = 0; rank < cluster_.ranks(); ++rank)
      teams_.emplace_back(std::get<TeamConfig>(outcomes_[rank]), settings,
                          endpoints_.emplace_back(network_, rank));
  }

  // These return the traffic of the node that sent most messages.
  Traffic alltoall(Operation operation, std::size_t bytes) {
    const std::vector<Block> blocks(ranks_, {0, bytes});
    std::deque<SyntheticCall> rank_calls;
    for (int rank = 0; rank < cluster_.ranks(); ++rank)
      rank_calls.emplace_back(rank, blocks, blocks, !has_sizes_by_pair(operation), loopback_ranks_);
    return run(rank_calls);
  }

  Traffic alltoall(const Sizes& sizes) {
    std::deque<std::vector<Block>> lists;
    std::deque<SyntheticCall> rank_calls;
    for (int rank = 0; rank < cluster_.ranks(); ++rank) {
      std::vector<Block>& sent = lists.emplace_back(ranks_);
      std::vector<Block>& received = lists.emplace_back(ranks_);
      for (int peer = 0; peer < cluster_.ranks(); ++peer) {
        sent[peer].bytes = sizes.of(rank, peer);
        received[peer].bytes = sizes.of(peer, rank);
      }
      rank_calls.emplace_back(rank, sent, received, false);
    }
    return run(rank_calls);
  }

  // What the file system has really given to the arena.
  std::size_t largest_segment() {
    std::size_t largest = 0;
    for (int rank = 0; rank < cluster_.ranks(); ++rank) {
      struct stat status {};
      fstat(cluster_.node_context(rank).arena()->segment().name().descriptor, &status);
      largest = std::max(largest, static_cast<std::size_t>(status.st_blocks) * 512);
    }
    return largest;
  }

  std::size_t most_heap_in_calls() const { return most_heap_; }

 private:
  Traffic run(std::deque<SyntheticCall>& rank_calls) {
    std::vector<Task*> tasks;
    for (std::size_t rank = 0; rank < rank_calls.size(); ++rank)
      tasks.push_back(&teams_[rank].start(rank_calls[rank].call()));
    for (bool moved = true; moved;) {
      moved = false;
      std::erase_if(tasks, [&moved](Task* task) {
        const Progress progress = task->advance();
        moved |= progress != Progress::stuck;
        return progress == Progress::done;
      });
      if (loopback_ranks_ > 0) most_heap_ = std::max(most_heap_, heap_bytes());
    }
    EXPECT_TRUE(tasks.empty()) << "deadlock";
    EXPECT_TRUE(std::all_of(rank_calls.begin(), rank_calls.end(),
                            [](const SyntheticCall& rank_call) { return rank_call.is_right(); }));
    const Layout& layout = *std::get<TeamConfig>(outcomes_.front()).layout;
    std::vector<Traffic> by_node(layout.nodes());
    for (int rank = 0; rank < cluster_.ranks(); ++rank)
      by_node[layout.node_of(rank)] += rank_calls[rank].call().traffic;
    return *std::max_element(by_node.begin(), by_node.end(), [](const Traffic& one, const Traffic& other) {
      return one.messages < other.messages;
    });
  }

  std::size_t ranks_;
  int loopback_ranks_;
  Cluster cluster_;
  std::vector<std::variant<TeamConfig, Reason>> outcomes_;
  InProcessNetwork network_;
  std::deque<InProcessNetwork::Endpoint> endpoints_;
  std::deque<Team> teams_;
  std::size_t most_heap_ = 0;
};

void expect_as_planned(Traffic traffic, const NodeCounts& planned) {
  EXPECT_EQ(traffic.messages, planned.messages);
  EXPECT_EQ(traffic.is_forwarded, planned.is_forwarded);
  EXPECT_NEAR(static_cast<double>(traffic[Protocol::bundle] + traffic[Protocol::direct]), planned.bytes, 0.5);
}

// Nodes of random sizes, with the ranks shuffled.
NodeKeys uneven_nodes(int nodes, int largest_node_size) {
  std::vector<int> sizes(nodes);
  for (int node = 0; node < nodes; ++node) sizes[node] = 1 + static_cast<int>(mix(node) % largest_node_size);
  NodeKeys keys = nodes_of(sizes);
  std::shuffle(keys.begin(), keys.end(), std::mt19937_64(keys.size()));
  return keys;
}

}  // namespace

TEST(Scale, EightBytesOn128NodesOf96TakeOneMessageForEachOtherNode) {
  if (!has_room_for_cluster(128 * 96, 6 * kGiB)) GTEST_SKIP() << "too little memory, or too few files";
  const Traffic traffic =
      LargeJob(nodes_of(std::vector(128, 96)), low_memory_settings(8)).alltoall(Operation::alltoallv, 8);
  EXPECT_EQ(traffic.messages, 127U);
  expect_as_planned(traffic, TrafficModel(128, 96, default_settings()).count(Operation::alltoallv, 8));
}

TEST(Scale, UnevenNodesExchangeMixedAndSparseBlocks) {
  if (!has_room_for_cluster(2500, 2 * kGiB)) GTEST_SKIP() << "too little memory, or too few files";
  LargeJob job(uneven_nodes(41, 96), low_memory_settings(128));
  for (const Spread spread : {Spread::mixed, Spread::sparse}) {
    Traffic traffic = job.alltoall({spread, 160, 7});
    EXPECT_GT(traffic[Protocol::bundle], 0U);
    EXPECT_GT(traffic[Protocol::direct], 0U);
  }
}

TEST(Scale, AThousandNodesForwardTinyBlocksAsPlanned) {
  if (!has_room_for_cluster(3000, 2 * kGiB)) GTEST_SKIP() << "too little memory, or too few files";
  const Settings settings = low_memory_settings(kKiB);
  LargeJob job(nodes_of(std::vector(1000, 3)), settings);
  for (const Operation operation : {Operation::alltoall, Operation::alltoallv}) {
    const Traffic traffic = job.alltoall(operation, 8);
    EXPECT_LT(traffic.messages, 150U);
    expect_as_planned(traffic, TrafficModel(1000, 3, settings).count(operation, 8));
  }
}

TEST(Scale, UnevenNodesForwardMixedAndSparseBlocks) {
  if (!has_room_for_cluster(1200, kGiB)) GTEST_SKIP() << "too little memory, or too few files";
  LargeJob job(uneven_nodes(401, 4), low_memory_settings(kKiB));
  for (const Spread spread : {Spread::mixed, Spread::sparse})
    EXPECT_TRUE(job.alltoall({spread, 20, 8}).is_forwarded);
  EXPECT_FALSE(job.alltoall({Spread::sparse, 300, 9}).is_forwarded);
}

TEST(Scale, FourKiBOn512NodesOf96KeepToTheStagingMemory) {
  if (!has_room_for_cluster(96, kGiB)) GTEST_SKIP() << "too little memory";
  const Settings settings = default_settings();
  LargeJob job(nodes_of(std::vector(512, 96)), settings, 96);
  const std::size_t before = heap_bytes();
  const Traffic traffic = job.alltoall(Operation::alltoall, 4 * kKiB);
  expect_as_planned(traffic, TrafficModel(512, 96, settings).count(Operation::alltoall, 4 * kKiB));
  EXPECT_GT(traffic.bytes[static_cast<std::size_t>(Protocol::bundle)], 19'000'000'000U);
  const std::size_t staging = job.largest_segment() + (job.most_heap_in_calls() - before) / 96;
  EXPECT_LE(staging, settings.staging_bytes);
  RecordProperty("staging_bytes", std::to_string(staging));
}

TEST(Scale, TheLargestMachinesGetARegion) {
  for (const auto& [nodes, node_size] : {std::pair{10'624, 12}, {131'072, 8}}) {
    Cluster cluster(nodes_of(std::vector(nodes, node_size)), default_settings(), node_size);
    const auto outcomes = cluster.set_up();
    const TeamConfig* team_config = std::get_if<TeamConfig>(&outcomes.front());
    ASSERT_NE(team_config, nullptr) << nodes;
    EXPECT_GT(team_config->schedule.plan.block_limit, 0U);
    EXPECT_GT(team_config->hierarchy.gather_piece(*team_config->layout), 0U);
  }
}

TEST(Scale, WhatARankKeepsGrowsNoFasterThanTheRanks) {
  const auto bytes_for_each_rank = [](int nodes) {
    const std::size_t before = heap_bytes();
    const LargeJob job(nodes_of(std::vector(nodes, 8)), default_settings(), 8);
    return (heap_bytes() - before) / 8 / (8 * static_cast<std::size_t>(nodes));
  };
  const std::size_t of_few = bytes_for_each_rank(588);
  EXPECT_LE(bytes_for_each_rank(9408), of_few);
  EXPECT_LE(of_few, 64U);
}

}  // namespace carpool::testing
