#include "common/plan/bundle_plan.h"

#include <gmock/gmock.h>

#include <set>

namespace carpool {
namespace {

constexpr Staging kDefaultStaging{8 * kMiB};

Layout even_layout(int nodes, int node_size) {
  std::vector<std::uint64_t> keys;
  for (int node = 0; node < nodes; ++node) keys.insert(keys.end(), node_size, node);
  return Layout(keys);
}

BundlePlan plan_with_room(const Layout& layout, std::size_t room, std::size_t limit = 16 * kKiB) {
  return plan_bundles(layout, std::vector<std::size_t>(layout.ranks(), room), kDefaultStaging, limit);
}

}  // namespace

TEST(Layout, HandlesRoundRobinAndUnevenPlacements) {
  const Layout layout(std::vector<std::uint64_t>{70, 5, 70, 9, 5, 70});
  EXPECT_EQ(layout.nodes(), 3);
  EXPECT_EQ(layout.largest_node_size(), 3);
  EXPECT_THAT(std::vector(layout.members(1).begin(), layout.members(1).end()), ::testing::ElementsAre(1, 4));
  EXPECT_EQ(layout.node_of(3), 2);
  EXPECT_EQ(layout.local_rank_of(5), 2);
}

TEST(Steps, ReachEveryOtherNodeOnce) {
  for (const int nodes : {2, 3, 4, 7, 12}) {
    for (int node = 0; node < nodes; ++node) {
      std::set<int> reached{node};
      for (int step = 0; step < nodes - 1; ++step) {
        const int peer = peer_of_step(step, node, nodes);
        EXPECT_TRUE(reached.insert(peer).second);
        EXPECT_EQ(step_between(node, peer, nodes), step);
      }
    }
  }
}

TEST(BundlePlan, HasNoBundlesWhereNoneCouldBeShared) {
  EXPECT_EQ(plan_with_room(even_layout(1, 8), 4 * kMiB).block_limit, 0U);
  EXPECT_EQ(plan_with_room(even_layout(8, 1), 4 * kMiB).block_limit, 0U);
}

TEST(BundlePlan, AlwaysFitsARecordInAFragment) {
  for (const int node_size : {2, 3, 16, 96, 255}) {
    for (const std::size_t room : {std::size_t{0}, kMiB + 70'001, 4 * kMiB}) {
      for (const std::size_t limit : {std::size_t{1}, std::size_t{255}, 16 * kKiB, kGiB}) {
        const BundlePlan plan = plan_with_room(even_layout(5, node_size), room, limit);
        EXPECT_GE(plan.block_limit, std::min<std::size_t>(limit, 256));
        EXPECT_LE(sizeof(FragmentHeader) + record_bytes(node_size, node_size * plan.block_limit, false),
                  plan.fragment_bytes);
      }
    }
  }
}

TEST(BundlePlan, BundlesFourKiBAt512NodesOf96WithinTheRegions) {
  const Layout layout = even_layout(512, 96);
  const BundlePlan plan = plan_with_room(layout, kDefaultStaging.regions());
  EXPECT_GE(plan.block_limit, 4 * kKiB);
  EXPECT_LE(2 * channels_of(layout, 0) * plan.fragment_bytes / 96, kDefaultStaging.regions() / 3);
}

TEST(Staging, AddsUpToNoMoreThanItsTotal) {
  const Staging& s = kDefaultStaging;
  EXPECT_LE(s.regions() + s.scratch() + s.fragment_share(s.regions()) + s.swap_space(), s.total);
  EXPECT_LE(2 * s.eager_buffer() + s.pipeline(), s.scratch());
}

}  // namespace carpool
