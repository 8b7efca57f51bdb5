

#include "runtime/engine/test_team.h"

namespace carpool::testing {

TEST_P(AnyPlacement, DeliversEveryByteInAnyOrderOfProgress) {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    Settings settings = small_staging_settings(GetParam().cores);
    settings.single_copy = seed != 2;
    Cluster cluster(GetParam().nodes, settings);
    TestTeam team(cluster);
    ASSERT_EQ(team.refusal(), Reason::none);
    team.run_shuffled(assorted_calls(seed, 30, 24 * kKiB), seed);
  }
}

TEST_P(AnyPlacement, DeliversEveryByteOnThreads) {
  Cluster cluster(GetParam().nodes, small_staging_settings(GetParam().cores));
  TestTeam(cluster).run_on_threads(assorted_calls(4, 24, 12 * kKiB));
}

class Forwarded : public AnyPlacement {
 protected:
  static Cluster cluster(std::size_t arena_limit) {
    Settings settings = small_staging_settings(GetParam().cores);
    settings.forwarding = Policy::always;
    settings.arena_limit = arena_limit;
    return {GetParam().nodes, settings};
  }

  // Some are too large, and hierarchical collectives come between them.
  static std::vector<CallSpec> calls(std::uint64_t seed) {
    std::vector<CallSpec> calls = assorted_calls(seed, 24, 1000);
    for (CallSpec& spec : calls)
      spec.sizes.largest = spec.sizes.largest == 1000 ? 300 : mix(spec.sizes.seed) % 60;
    calls.insert(calls.begin() + 12, {{Spread::equal, 8}, {}, &kAllreduce});
    return calls;
  }
};

TEST_P(Forwarded, DeliversEveryByteInAnyOrderOfProgress) {
  for (const std::size_t arena_limit : {std::size_t{0}, 2 * kKiB}) {
    Cluster nodes = cluster(arena_limit);
    EXPECT_TRUE(TestTeam(nodes).run_shuffled(calls(arena_limit), arena_limit).is_forwarded);
  }
}

TEST_P(Forwarded, DeliversEveryByteOnThreads) {
  Cluster nodes = cluster(2 * kKiB);
  EXPECT_TRUE(TestTeam(nodes).run_on_threads(calls(5)).is_forwarded);
}

INSTANTIATE_TEST_SUITE_P(
    Alltoall, Forwarded,
    ::testing::Values(Placement{nodes_of({2, 2, 2, 2}), Cores::own},
                      Placement{nodes_of({1, 1, 9, 5, 1}), Cores::shared},
                      Placement{{0, 1, 2, 3, 4, 5, 6, 0, 1, 2, 3, 4, 5, 6, 0, 1}, Cores::own},
                      Placement{nodes_of({2, 3, 1, 2, 1, 1, 5, 1, 2, 1, 1, 2, 2, 1, 1, 1, 3, 1, 1}),
                                Cores::own}));

TEST(Alltoall, PipesBlocksOfWholeChunksCallAfterCall) {
  Cluster cluster(nodes_of({4}), small_staging_settings(Cores::shared));
  std::vector<CallSpec> calls;
  for (std::uint64_t call = 0; call < 300; ++call)
    calls.push_back({{Spread::equal, 4 * kKiB << call % 3, call, true}});
  EXPECT_EQ(TestTeam(cluster).run_on_threads(calls)[Protocol::piped], 28 * kKiB * 100 * 12);
}

TEST(Alltoall, RoutesEachBlockByItsSizeAndItsPeersNode) {
  Cluster cluster(nodes_of({2, 2}), default_settings());
  TestTeam team(cluster);
  Traffic small = team.run_shuffled({{{Spread::equal, 100}}}, 1);
  EXPECT_EQ(small.bytes, (std::array<std::uint64_t, 5>{400, 0, 0, 800, 0}));
  EXPECT_EQ(small.messages, 2U);

  Traffic large = team.run_shuffled({{{Spread::equal, 100'000, 2}}}, 1);
  EXPECT_EQ(large[Protocol::arena] + large[Protocol::bundle], 0U);
  EXPECT_GT(large[Protocol::single_copy], 0U);
  EXPECT_EQ(large[Protocol::single_copy] + large[Protocol::piped], 400'000U);
  EXPECT_EQ(large[Protocol::direct], 800'000U);
  EXPECT_EQ(large.messages, 8U + 2U);  // Two bundles announce them.
}

TEST(Alltoall, SendsOneMessageForEachPairOfNodes) {
  Settings settings = default_settings();
  settings.bundle_limit = 64;  // All twelve nodes share this host's /dev/shm.
  Cluster cluster(nodes_of(std::vector(12, 16)), settings);
  EXPECT_EQ(TestTeam(cluster).run_shuffled({{{Spread::equal, 8}}}, 1).messages, 12U * 11U);
}

TEST(Alltoall, SendsAnEmptyBundleSinceItsReceiverCannotKnow) {
  Cluster cluster({0, 1, 0, 2, 2}, default_settings());
  EXPECT_EQ(TestTeam(cluster).run_shuffled({{{Spread::one_silent_rank, 8}}}, 1).messages, 6U);
}

TEST(Alltoall, CutsALargeBundleIntoFragmentsAlsoInPlace) {
  Cluster cluster(nodes_of({12, 12, 12}), small_staging_settings());
  TestTeam team(cluster);
  for (const bool in_place : {false, true}) {
    Traffic traffic = team.run_shuffled({{{Spread::equal, 2 * kKiB, 5, in_place}}}, 1);
    EXPECT_EQ(traffic[Protocol::bundle], 2 * kKiB * 36 * 24);
    EXPECT_GE(traffic.messages, 6U * 8U);
  }
}

TEST(Alltoall, BoundsTheDirectMessagesInFlight) {
  Cluster cluster(nodes_of(std::vector(9, 1)), small_staging_settings());
  TestTeam team(cluster);
  EXPECT_EQ(team.run_shuffled({{{Spread::equal, 4 * kKiB}, {}, {}, true}}, 1).messages, 72U);
  for (int rank = 0; rank < 9; ++rank) EXPECT_LE(team.network(rank).most_in_flight(), 4U);
}

TEST(Alltoall, FinishesOnItsRegionWhenAnotherHoldsAllScratchSpace) {
  Cluster cluster(nodes_of({3, 2}), small_staging_settings());
  TestTeam team(cluster);
  const auto region = cluster.node_context(1).arena()->try_region(64).region;
  Scratch all_scratch(*region, [] { return true; });
  ASSERT_TRUE(all_scratch.try_acquire(Staging{256 * kKiB}.scratch()));
  const Traffic traffic = team.run_shuffled(assorted_calls(6, 30, 8 * kKiB), 1);
  EXPECT_EQ(traffic.fallbacks, 1U << static_cast<unsigned>(Fallback::no_bulk_space));
}

}  // namespace carpool::testing
