#include <thread>

#include "runtime/engine/test_team.h"

namespace carpool::testing {

INSTANTIATE_TEST_SUITE_P(Team, AnyPlacement,
                         ::testing::Values(Placement{nodes_of({1}), Cores::own},
                                           Placement{nodes_of({2}), Cores::own},
                                           Placement{nodes_of({7}), Cores::shared},
                                           Placement{nodes_of({1, 1, 1}), Cores::own},
                                           Placement{nodes_of({6, 5}), Cores::own},
                                           Placement{nodes_of({1, 7, 2, 3}), Cores::shared},
                                           Placement{{0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1}, Cores::own},
                                           Placement{nodes_of({2, 3, 1, 2, 1, 1, 5, 1, 2, 1, 1}), Cores::own},
                                           Placement{nodes_of({2, 2, 2, 2, 2, 2, 2}), Cores::shared}));

TEST_P(AnyPlacement, EndsCallsWhoseCountsDifferInAnyOrderOfProgress) {
  for (std::uint64_t seed = 1; seed <= 2; ++seed) {
    Settings settings = small_staging_settings(GetParam().cores);
    settings.single_copy = seed != 2;
    Cluster cluster(GetParam().nodes, settings);
    for (std::vector<CallSpec> calls :
         {assorted_calls(seed, 20, 12 * kKiB), assorted_hierarchical_calls(seed, 30)}) {
      // Correct calls in between show that nothing is left behind.
      for (CallSpec& spec : calls) {
        spec.has_wrong_counts = mix(spec.sizes.seed + 1) % 3 > 0 && !spec.is_alltoall &&
                                cluster.ranks() > 1 && spec.hierarchical != &kBarrier;
        spec.sizes.in_place |= spec.has_wrong_counts && spec.hierarchical == &kAllreduce;
      }
      TestTeam(cluster).run_shuffled(calls, seed);
    }
  }
}

TEST(Team, IsRefusedOnAllRanksWhenOneHasNoRegionAndGrantedOnceOneReturns) {
  Cluster cluster(nodes_of({2, 2}), small_staging_settings());
  std::deque<TestTeam> teams;
  while (teams.emplace_back(cluster).refusal() == Reason::none) ASSERT_LT(teams.size(), 1000U);
  EXPECT_EQ(teams.back().refusal(), Reason::no_lease);
  teams.pop_back();
  for (TestTeam& team : teams) team.run_shuffled(assorted_calls(7, 3, 8 * kKiB), 1);
  teams.pop_front();
  TestTeam late(cluster);
  ASSERT_EQ(late.refusal(), Reason::none);
  late.run_shuffled(assorted_calls(8, 10, 8 * kKiB), 1);
}

TEST(Team, RunsSeveralCommunicatorsAtOnceOnOneArena) {
  Cluster cluster(nodes_of({3, 2}), small_staging_settings(Cores::shared));
  std::vector<std::thread> threads(3);
  for (std::uint64_t seed = 0; std::thread & thread : threads) {
    thread = std::thread([&cluster, seed = ++seed] {
      for (int life = 0; life < 3; ++life) {
        TestTeam team(cluster);
        if (team.refusal() == Reason::none)
          team.run_on_threads(assorted_calls(seed * 10 + life, 12, 12 * kKiB));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(cluster.node_context(0).arena()->region_room(), Staging{256 * kKiB}.first_room());
}

}  // namespace carpool::testing
