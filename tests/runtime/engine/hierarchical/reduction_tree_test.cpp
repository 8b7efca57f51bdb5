#include <cstring>

#include "runtime/engine/hierarchical/reduce.h"
#include "runtime/engine/test_team.h"

namespace carpool::testing {
namespace {

constexpr NumberCombiner<Digest> kJoinDigests([](Digest in, Digest inout) {
  return join_digests(in, inout, true);
});

// Reduces the ranks' digests, over several rounds. Gives each rank's result, or zero if its elements differ.
std::vector<Digest> reduce_digests(const NodeKeys& nodes, const ReductionTree& tree,
                                   std::optional<int> root) {
  constexpr std::size_t kElements = 700;
  struct Rank {
    std::vector<Digest> digests;
    Block block{};
    std::optional<ReductionPlan> plan{};
    CollectiveArgs call{};
  };
  Cluster cluster(nodes, small_staging_settings());
  TestTeam team(cluster);
  std::deque<Rank> ranks;
  std::size_t room = SIZE_MAX;
  for (int index = 0; index < cluster.ranks(); ++index) {
    Rank& rank = ranks.emplace_back(Rank{std::vector(kElements, digest_of_rank(index))});
    rank.block = {reinterpret_cast<std::uintptr_t>(rank.digests.data()), kElements * sizeof(Digest)};
    room = std::min(room, rank.plan.emplace(team.config(index), tree, root).room);
  }
  std::vector<Task*> tasks;
  for (Rank& rank : ranks) {
    const Buffer buffer(rank.block);
    rank.call = CollectiveArgs(root ? kReduce : kAllreduce, buffer, buffer);
    rank.plan.value().room = room;
    rank.call.reduction_plan = &rank.plan.value();
    rank.call.combiner = &kJoinDigests;
    rank.call.root = root.value_or(0);
    tasks.push_back(&team.start(static_cast<int>(tasks.size()), rank.call));
  }
  for (int turn = 0; !tasks.empty() && turn < 100'000; ++turn)
    std::erase_if(tasks, [](Task* task) { return task->advance() == Progress::done; });
  EXPECT_TRUE(tasks.empty());
  std::vector<Digest> results(ranks.size());
  std::ranges::transform(ranks, results.begin(), [](const Rank& rank) {
    return rank.digests == std::vector(kElements, rank.digests.front()) ? rank.digests.front() : 0;
  });
  return results;
}

}  // namespace

TEST(ReductionTrees, AreFollowedJoinForJoinOnAnyPlacement) {
  const NodeKeys round_robin{0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1};
  for (const NodeKeys& nodes : {nodes_of({6}), nodes_of({3, 1, 4, 2, 3}), round_robin, nodes_of({2, 49})}) {
    const Layout layout(nodes);
    for (int root = 0; const Order order : kOrders) {
      root = (root + 3) % layout.ranks();
      const ReductionTree tree(order, layout, root, false);
      EXPECT_EQ(reduce_digests(nodes, tree, std::nullopt), std::vector(nodes.size(), tree.digest(true)));
      EXPECT_EQ(reduce_digests(nodes, tree, root)[root], tree.digest(true));
    }
  }
}

TEST(ReductionTrees, RecursiveDoublingFirstJoinsTheRanksBeyondAPowerOfTwoInPairs) {
  const auto join = [](Digest in, Digest inout) { return join_digests(in, inout, true); };
  const auto rank = digest_of_rank;
  const ReductionTree tree({TreeShape::flat, TreeShape::doubling}, Layout(nodes_of({6})), 0, false);
  EXPECT_EQ(tree.digest(true),
            join(join(join(rank(0), rank(1)), join(rank(2), rank(3))), join(rank(4), rank(5))));
}

TEST(Screen, FindsOnlyValuesWhoseOrderMatters) {
  const auto finds = [](double value, bool is_for_extremes) {
    const std::array values{1.0, value, 0.0};
    return Screen{sizeof value, sizeof value, is_for_extremes}.finds_any(std::as_bytes(std::span(values)));
  };
  using Limits = std::numeric_limits<double>;
  for (const bool is_for_extremes : {false, true}) {
    for (const double value : {-2.0, Limits::infinity(), -Limits::infinity(), -Limits::min()})
      EXPECT_FALSE(finds(value, is_for_extremes)) << value;
    for (const double value : {Limits::quiet_NaN(), -Limits::signaling_NaN()})
      EXPECT_TRUE(finds(value, is_for_extremes));
    for (const double value : {-0.0, Limits::denorm_min()})
      EXPECT_EQ(finds(value, is_for_extremes), is_for_extremes);
  }
}

}  // namespace carpool::testing
