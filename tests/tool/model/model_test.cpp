#include <gmock/gmock.h>

#include <filesystem>

#include "common/error.h"
#include "tool/model/machine_file.h"
#include "tool/model/plan.h"

namespace carpool::testing {

using namespace tool;

TEST(MachineFile, OfTheFirstFormatOpensWhole) {
  const Machine machine =
      find_machine(std::filesystem::path(SOURCE_OF_TESTS) / "tool/model/samples/1-machine.json");
  std::vector<double> figures;
  figures.reserve(kMachineFigures.size());
  for (const MachineFigure& figure : kMachineFigures) figures.push_back(machine.*figure.member);
  EXPECT_THAT(figures, ::testing::ElementsAre(50e9, 2, 3e-6, 4e7, 5e6, 6e10));
  EXPECT_EQ(machine.name, "A sample");
  EXPECT_THAT(machine.sources, ::testing::ElementsAre("Made up."));
}

TEST(MachineFile, ThatIsBuiltInHasItsSources) {
  for (const char* name : {"Aurora", "frontier", "perlmutter", "infiniband", "ethernet"})
    EXPECT_THAT(find_machine(name).sources, ::testing::Contains(::testing::HasSubstr("estimates"))) << name;
}

TEST(MachineFile, ThatIsWrongGetsTheCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"{", "not JSON"},
           {"[]", "not a JSON object"},
           {R"({"format": 2})", "format"},
           {R"({"latency_seconds": 2e-6})", "lacks \"network_bytes_per_second\""},
           {R"({"latency_seconds": 2})", "from 1e-09 to 0.5"},
           {R"({"latency": 2e-6})", "\"latency\" is no field"}}) {
    EXPECT_THAT([&text = text] { parse_machine(text, ""); },
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(cause)));
  }
}

TEST(Plan, HasTheCountsAndLowerBoundsOfTheFieldCases) {
  const auto plan = [](std::uint64_t nodes, std::uint64_t ppn, std::size_t bytes) {
    return make_plan({Operation::alltoallv, nodes, ppn, bytes, find_machine("aurora")}, default_settings());
  };
  const Plan tiny = plan(128, 96, 8);
  EXPECT_EQ(std::pair(tiny.direct.messages, tiny.carpool.messages), std::pair(1'170'432UL, 127UL));
  EXPECT_EQ(std::pair(tiny.direct.bytes, tiny.carpool.bytes), std::pair(9'363'456.0, 9'363'456.0));
  EXPECT_NEAR(tiny.estimate->lower_bound_seconds, 47e-6, 0.5e-6);
  EXPECT_LT(10 * tiny.carpool_seconds, tiny.direct_seconds);
  const Plan huge = plan(512, 96, 4096);
  EXPECT_NEAR(huge.estimate->lower_bound_seconds, 96e-3, 0.5e-3);
  EXPECT_EQ(huge.carpool.staging_bytes, tiny.carpool.staging_bytes);
  EXPECT_LT(huge.carpool.staging_bytes, huge.staging_limit);
}

TEST(Plan, ForwardsOnlyTinyBlocksAmongManyNodesAndOnlyWhereThatGains) {
  Settings unforwarded = default_settings();
  unforwarded.forwarding = Policy::never;
  std::vector<std::string> forwarded;
  for (const auto& [nodes, ppn] : {std::pair(128U, 8U), {512, 96}, {2048, 4}, {9408, 8}, {10624, 12}}) {
    for (const std::size_t bytes : {8, 128, 4096}) {
      const PlanRequest request{Operation::alltoallv, nodes, ppn, bytes, find_machine("aurora")};
      const Plan plan = make_plan(request, default_settings());
      if (!plan.carpool.is_forwarded) continue;
      forwarded.push_back(std::to_string(bytes) + " on " + std::to_string(nodes));
      EXPECT_LT(plan.carpool_seconds, make_plan(request, unforwarded).carpool_seconds) << forwarded.back();
    }
  }
  EXPECT_THAT(forwarded, ::testing::ElementsAre("8 on 2048", "128 on 2048", "8 on 9408", "8 on 10624"));
}

TEST(Cost, NeverPromisesLessThanTheLowerBoundOrLessForMoreBytes) {
  const Machine machine = find_machine("infiniband");
  for (const char* operation : {"alltoall", "allgather", "allreduce", "bcast", "latency", "bw", "bibw"}) {
    for (const auto& [nodes, ppn] : {std::pair(1.0, 2.0), {2, 1}, {3, 7}, {1000, 64}}) {
      Estimate last{0, 0, {}};
      for (unsigned power = 0; power < 30; ++power) {
        const Estimate next =
            estimate({*flow_of(operation), nodes, ppn, static_cast<double>(1U << power)}, machine);
        ASSERT_TRUE(next.lower_bound_seconds > 0 && next.lower_bound_seconds >= last.lower_bound_seconds &&
                    next.reachable_seconds >= std::max(next.lower_bound_seconds, last.reachable_seconds))
            << operation << ' ' << nodes << ' ' << power;
        last = next;
      }
    }
  }
}

}  // namespace carpool::testing
