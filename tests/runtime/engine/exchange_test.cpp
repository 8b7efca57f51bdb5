#include <gtest/gtest.h>

#include <thread>

#include "runtime/engine/crew.h"

namespace carpool::testing {

using namespace runtime;
namespace {

// So little memory that modest blocks need many fragments and chunks.
Settings cramped_settings(Cores cores = Cores::own) {
  Settings settings = default_settings();
  settings.staging_bytes = 256 * kKiB;
  settings.arena_limit = 2 * kKiB;
  settings.bundle_limit = 2 * kKiB;
  settings.direct_in_flight = 2;
  settings.cores = cores;
  return settings;
}

std::vector<Order> assorted_calls(std::uint64_t seed, int count, std::size_t largest) {
  std::vector<Order> calls;
  for (int call = 0; call < count; ++call) {
    const std::uint64_t draw = seed = mix(seed);
    Order& order = calls.emplace_back();
    order.sizes = {static_cast<Spread>(draw % 4), largest >> (draw >> 8U) % 6 * 2, seed,
                   (draw >> 16U) % 3 == 0};
    order.is_alltoall = order.sizes.spread == Spread::equal && (draw >> 40U) % 2 == 0;
    order.config = {(draw >> 24U) % 3 == 0 ? 100 : SIZE_MAX, kLeaderCounts.at((draw >> 32U) % 2)};
  }
  return calls;
}

// Mostly broadcasts, whose roots run ahead, and now and then an exchange between them.
std::vector<Order> assorted_meetings(std::uint64_t seed, int count) {
  std::vector<Order> calls = assorted_calls(seed, count, 4 * kKiB);
  for (Order& order : calls) {
    const std::uint64_t draw = mix(order.sizes.seed) % 8;
    order.is_alltoall &= draw == 7;
    if (draw < 7) order.meeting = draw < 4 ? static_cast<Agenda::Kind>(draw) : Agenda::broadcast;
  }
  return calls;
}

}  // namespace

struct Placement {
  NodeKeys nodes;
  Cores cores;
};

class AnyPlacement : public ::testing::TestWithParam<Placement> {};

TEST_P(AnyPlacement, DeliversEveryByteInAnyOrderOfProgress) {
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    Settings settings = cramped_settings(GetParam().cores);
    settings.single_copy = seed != 2;
    Cluster cluster(GetParam().nodes, settings);
    Crew crew(cluster);
    ASSERT_EQ(crew.refusal(), Reason::none);
    crew.run_shuffled(assorted_calls(seed, 30, 24 * kKiB), seed);
  }
}

TEST_P(AnyPlacement, EndsCallsWhoseCountsDifferInAnyOrderOfProgress) {
  for (std::uint64_t seed = 1; seed <= 2; ++seed) {
    Settings settings = cramped_settings(GetParam().cores);
    settings.single_copy = seed != 2;
    Cluster cluster(GetParam().nodes, settings);
    for (std::vector<Order> calls : {assorted_calls(seed, 20, 12 * kKiB), assorted_meetings(seed, 30)}) {
      // Sound calls between them show that nothing is left behind.
      for (Order& order : calls) {
        order.has_wrong_counts = mix(order.sizes.seed + 1) % 3 > 0 && !order.is_alltoall &&
                                 cluster.ranks() > 1 && order.meeting != Agenda::barrier;
        order.sizes.in_place |= order.has_wrong_counts && order.meeting == Agenda::reduction;
      }
      Crew(cluster).run_shuffled(calls, seed);
    }
  }
}

TEST_P(AnyPlacement, DeliversEveryByteOnThreads) {
  Cluster cluster(GetParam().nodes, cramped_settings(GetParam().cores));
  Crew(cluster).run_on_threads(assorted_calls(4, 24, 12 * kKiB));
}

TEST_P(AnyPlacement, HoldsMeetingsInAnyOrderOfProgress) {
  Cluster cluster(GetParam().nodes, cramped_settings(GetParam().cores));
  for (std::uint64_t seed = 1; seed <= 3; ++seed)
    Crew(cluster).run_shuffled(assorted_meetings(seed, 60), seed);
}

TEST_P(AnyPlacement, HoldsMeetingsOnThreads) {
  Cluster cluster(GetParam().nodes, cramped_settings(GetParam().cores));
  Crew(cluster).run_on_threads(assorted_meetings(4, 60));
}

INSTANTIATE_TEST_SUITE_P(Alltoall, AnyPlacement,
                         ::testing::Values(Placement{nodes_of({1}), Cores::own},
                                           Placement{nodes_of({2}), Cores::own},
                                           Placement{nodes_of({7}), Cores::shared},
                                           Placement{nodes_of({1, 1, 1}), Cores::own},
                                           Placement{nodes_of({6, 5}), Cores::own},
                                           Placement{nodes_of({1, 7, 2, 3}), Cores::shared},
                                           Placement{{0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1}, Cores::own},
                                           Placement{nodes_of({2, 3, 1, 2, 1, 1, 5, 1, 2, 1, 1}), Cores::own},
                                           Placement{nodes_of({2, 2, 2, 2, 2, 2, 2}), Cores::shared}));

class Forwarded : public AnyPlacement {
 protected:
  static Cluster cluster(std::size_t arena_limit) {
    Settings settings = cramped_settings(GetParam().cores);
    settings.forwarding = Policy::always;
    settings.arena_limit = arena_limit;
    return {GetParam().nodes, settings};
  }

  // Some are too large, and hierarchical collectives come between them.
  static std::vector<Order> calls(std::uint64_t seed) {
    std::vector<Order> calls = assorted_calls(seed, 24, 1000);
    for (Order& order : calls)
      order.sizes.largest = order.sizes.largest == 1000 ? 300 : mix(order.sizes.seed) % 60;
    calls.insert(calls.begin() + 12, {{Spread::equal, 8}, {}, Agenda::reduction});
    return calls;
  }
};

TEST_P(Forwarded, DeliversEveryByteInAnyOrderOfProgress) {
  for (const std::size_t arena_limit : {std::size_t{0}, 2 * kKiB}) {
    Cluster nodes = cluster(arena_limit);
    EXPECT_TRUE(Crew(nodes).run_shuffled(calls(arena_limit), arena_limit).is_forwarded);
  }
}

TEST_P(Forwarded, DeliversEveryByteOnThreads) {
  Cluster nodes = cluster(2 * kKiB);
  EXPECT_TRUE(Crew(nodes).run_on_threads(calls(5)).is_forwarded);
}

INSTANTIATE_TEST_SUITE_P(
    Alltoall, Forwarded,
    ::testing::Values(Placement{nodes_of({2, 2, 2, 2}), Cores::own},
                      Placement{nodes_of({1, 1, 9, 5, 1}), Cores::shared},
                      Placement{{0, 1, 2, 3, 4, 5, 6, 0, 1, 2, 3, 4, 5, 6, 0, 1}, Cores::own},
                      Placement{nodes_of({2, 3, 1, 2, 1, 1, 5, 1, 2, 1, 1, 2, 2, 1, 1, 1, 3, 1, 1}),
                                Cores::own}));

TEST(Alltoall, PipesBlocksOfWholeChunksCallAfterCall) {
  Cluster cluster(nodes_of({4}), cramped_settings(Cores::shared));
  std::vector<Order> calls;
  for (std::uint64_t call = 0; call < 300; ++call)
    calls.push_back({{Spread::equal, 4 * kKiB << call % 3, call, true}});
  EXPECT_EQ(Crew(cluster).run_on_threads(calls)[Protocol::piped], 28 * kKiB * 100 * 12);
}

TEST(Alltoall, RoutesEachBlockByItsSizeAndItsPeersNode) {
  Cluster cluster(nodes_of({2, 2}), default_settings());
  Crew crew(cluster);
  Traffic small = crew.run_shuffled({{{Spread::equal, 100}}}, 1);
  EXPECT_EQ(small.bytes, (std::array<std::uint64_t, 5>{400, 0, 0, 800, 0}));
  EXPECT_EQ(small.messages, 2U);

  Traffic large = crew.run_shuffled({{{Spread::equal, 100'000, 2}}}, 1);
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
  EXPECT_EQ(Crew(cluster).run_shuffled({{{Spread::equal, 8}}}, 1).messages, 12U * 11U);
}

TEST(Meeting, SendsAsManyMessagesAsTheNodesNeedDoublings) {
  Cluster cluster(nodes_of(std::vector(8, 3)), cramped_settings());
  Crew crew(cluster);
  for (const Agenda::Kind kind : {Agenda::barrier, Agenda::gather, Agenda::reduction, Agenda::broadcast})
    EXPECT_EQ(crew.run_shuffled({{{Spread::equal, 8}, {}, kind}}, 1).messages,
              kind == Agenda::broadcast ? 7U : 24U);
}

TEST(Alltoall, SendsAnEmptyBundleSinceItsReceiverCannotKnow) {
  Cluster cluster({0, 1, 0, 2, 2}, default_settings());
  EXPECT_EQ(Crew(cluster).run_shuffled({{{Spread::one_silent_rank, 8}}}, 1).messages, 6U);
}

TEST(Alltoall, CutsALargeBundleIntoFragmentsAlsoInPlace) {
  Cluster cluster(nodes_of({12, 12, 12}), cramped_settings());
  Crew crew(cluster);
  for (const bool in_place : {false, true}) {
    Traffic traffic = crew.run_shuffled({{{Spread::equal, 2 * kKiB, 5, in_place}}}, 1);
    EXPECT_EQ(traffic[Protocol::bundle], 2 * kKiB * 36 * 24);
    EXPECT_GE(traffic.messages, 6U * 8U);
  }
}

TEST(Alltoall, BoundsTheDirectMessagesInFlight) {
  Cluster cluster(nodes_of(std::vector(9, 1)), cramped_settings());
  Crew crew(cluster);
  EXPECT_EQ(crew.run_shuffled({{{Spread::equal, 4 * kKiB}, {}, {}, true}}, 1).messages, 72U);
  for (int rank = 0; rank < 9; ++rank) EXPECT_LE(crew.network(rank).most_in_flight(), 4U);
}

TEST(Alltoall, FinishesOnItsRegionWhenAnotherHoldsAllScratchSpace) {
  Cluster cluster(nodes_of({3, 2}), cramped_settings());
  Crew crew(cluster);
  const auto region = cluster.node_context(1).arena()->try_region(64).region;
  Scratch hoard(*region, [] { return true; });
  ASSERT_TRUE(hoard.try_hold(Staging{256 * kKiB}.scratch()));
  const Traffic traffic = crew.run_shuffled(assorted_calls(6, 30, 8 * kKiB), 1);
  EXPECT_EQ(traffic.fallbacks, 1U << static_cast<unsigned>(Fallback::no_bulk_space));
}

TEST(Alltoall, IsRefusedOnAllRanksWhenOneHasNoRegionAndGrantedOnceOneReturns) {
  Cluster cluster(nodes_of({2, 2}), cramped_settings());
  std::deque<Crew> crews;
  while (crews.emplace_back(cluster).refusal() == Reason::none) ASSERT_LT(crews.size(), 1000U);
  EXPECT_EQ(crews.back().refusal(), Reason::no_lease);
  crews.pop_back();
  for (Crew& crew : crews) crew.run_shuffled(assorted_calls(7, 3, 8 * kKiB), 1);
  crews.pop_front();
  Crew late(cluster);
  ASSERT_EQ(late.refusal(), Reason::none);
  late.run_shuffled(assorted_calls(8, 10, 8 * kKiB), 1);
}

TEST(Alltoall, RunsSeveralCommunicatorsAtOnceOnOneArena) {
  Cluster cluster(nodes_of({3, 2}), cramped_settings(Cores::shared));
  std::vector<std::thread> threads(3);
  for (std::uint64_t seed = 0; std::thread & thread : threads) {
    thread = std::thread([&cluster, seed = ++seed] {
      for (int life = 0; life < 3; ++life) {
        Crew crew(cluster);
        if (crew.refusal() == Reason::none)
          crew.run_on_threads(assorted_calls(seed * 10 + life, 12, 12 * kKiB));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(cluster.node_context(0).arena()->region_room(), Staging{256 * kKiB}.first_room());
}

}  // namespace carpool::testing
