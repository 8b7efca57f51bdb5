#include "runtime/engine/test_team.h"

namespace carpool::testing {

TEST_P(AnyPlacement, RunsHierarchicalCollectivesInAnyOrderOfProgress) {
  Cluster cluster(GetParam().nodes, small_staging_settings(GetParam().cores));
  for (std::uint64_t seed = 1; seed <= 3; ++seed)
    TestTeam(cluster).run_shuffled(assorted_hierarchical_calls(seed, 60), seed);
}

TEST_P(AnyPlacement, RunsHierarchicalCollectivesOnThreads) {
  Cluster cluster(GetParam().nodes, small_staging_settings(GetParam().cores));
  TestTeam(cluster).run_on_threads(assorted_hierarchical_calls(4, 60));
}

TEST(Hierarchical, SendsAsManyMessagesAsTheNodesNeedDoublings) {
  Cluster cluster(nodes_of(std::vector(8, 3)), small_staging_settings());
  TestTeam team(cluster);
  for (const Algorithm* kind : {&kBarrier, &kAllgather, &kAllreduce, &kBcast})
    EXPECT_EQ(team.run_shuffled({{{Spread::equal, 8}, {}, kind}}, 1).messages, kind == &kBcast ? 7U : 24U);
}

}  // namespace carpool::testing
