#include "runtime/engine/select/autotuner.h"

#include <gtest/gtest.h>

#include <random>

namespace carpool::testing {

using namespace runtime;
namespace {

// A modelled program that makes one kind of call.
class ModelProgram {
 public:
  // Microseconds of a candidate's call, by the call's number.
  using Cost = std::function<double(int candidate, std::uint64_t call)>;

  ModelProgram(
      const Autotuner::Options& options, Cost inside,
      Cost afterwards = [](int, std::uint64_t) { return 0.0; })
      : autotuner_(options), inside_(std::move(inside)), afterwards_(std::move(afterwards)) {}

  // Returns the mean period in microseconds.
  double run(std::uint64_t calls, bool may_score = true) {
    const Autotuner::Time start = now_;
    for (const std::uint64_t end = calls_ + calls; calls_ < end; ++calls_) {
      const bool is_exploiting = autotuner_.take_exploit_call();
      const int candidate = is_exploiting ? winner() : autotuner_.enter(now_);
      if (!is_exploiting && calls_ < same_as_plain_until) autotuner_.note_same_as_plain(2);
      autotuner_.note_expected_slowdown(expected_slowdown);
      if (is_exploiting) saved += autotuner_.decision().saved_by_each_call();
      if (may_score && autotuner_.awaits_scores() && autotuner_.score([](std::span<std::int64_t>) {})) {
        decisions_at.push_back(calls_);
        saved += autotuner_.decision().saved_while_exploring;
      }
      pass(inside_(candidate, calls_));
      if (!is_exploiting) autotuner_.leave(now_);
      pass(afterwards_(candidate, calls_));
    }
    return std::chrono::duration<double, std::micro>(now_ - start).count() / static_cast<double>(calls);
  }

  int winner() const { return autotuner_.decision().winner; }

  std::vector<std::uint64_t> decisions_at;
  double saved = 0;
  double expected_slowdown = 1;
  std::uint64_t same_as_plain_until = 0;  // Until this call, candidate 2 behaves like candidate 1.

 private:
  void pass(double microseconds) { now_ += std::chrono::nanoseconds(std::llround(microseconds * 1e3)); }

  Autotuner autotuner_;
  Cost inside_;
  Cost afterwards_;
  Autotuner::Time now_;
  std::uint64_t calls_ = 0;
};

ModelProgram::Cost steady(const std::vector<double>& times) {
  return [times](int candidate, std::uint64_t /*call*/) { return times.at(candidate); };
}

}  // namespace

TEST(Autotuner, TheFastestWinsWhoeverWasThePrior) {
  for (const std::vector<double>& times :
       {std::vector<double>{10, 11, 30}, {900, 10, 12}, {20, 100, 17}, {10, 500, 5000}}) {
    const auto fastest = std::min_element(times.begin(), times.end());
    for (const int prior : {0, 1}) {
      ModelProgram program({3, prior}, steady(times));
      program.run(300);
      EXPECT_EQ(program.winner(), fastest - times.begin());
      EXPECT_LT(program.run(200'000), 1.02 * *fastest);
    }
  }
}

TEST(Autotuner, AConfigWinsOnlyOnCallsThatItTreatsDifferently) {
  ModelProgram program({3, 1}, steady({100, 20, 10}));
  program.same_as_plain_until = 300;
  program.run(300);
  EXPECT_EQ(program.winner(), 1);
  program.run(200'000);
  EXPECT_EQ(program.winner(), 2);
}

TEST(Autotuner, TheMpiWinsATie) {
  ModelProgram program({2, 1}, steady({10, 10}), [](int /*candidate*/, std::uint64_t call) {
    return static_cast<double>(call * call % 7);
  });
  program.run(300);
  EXPECT_EQ(program.winner(), Autotuner::kMpi);
}

TEST(Autotuner, AFarSlowerMpiGetsThreeCalls) {
  ModelProgram program({2, 1}, steady({1e6, 1}));
  EXPECT_NEAR(program.run(1000), 3001, 1);
  EXPECT_NEAR(program.saved, 997, 0.1);
}

TEST(Autotuner, ALikelyLoserIsTriedOnlyOnceTheJobCanAffordIt) {
  ModelProgram program({.prior = 1, .likely_losers = 1}, steady({100, 1}));
  program.expected_slowdown = 100;
  EXPECT_NEAR(program.run(5000), 1, 1e-6);
  EXPECT_EQ(program.saved, 0);
  EXPECT_NEAR(program.run(30'000), 1.01, 0.001);
  EXPECT_NEAR(program.saved, 99e-6 * 35'000, 1e-3);
}

TEST(Autotuner, ALikelyLoserMayStillWin) {
  ModelProgram program({.prior = 1, .likely_losers = 1}, steady({1, 2}));
  program.expected_slowdown = 6;
  program.run(2000);
  EXPECT_EQ(program.winner(), Autotuner::kMpi);
}

TEST(Autotuner, LooksAgainMoreAndMoreRarelyAndFollowsAChange) {
  constexpr std::uint64_t kChange = 500'000;
  ModelProgram program({2, 1}, [](int candidate, std::uint64_t call) {
    return (candidate == 0) == (call < kChange) ? 20.0 : 10.0;
  });
  program.run(kChange);
  ASSERT_GE(program.decisions_at.size(), 4U);
  for (std::size_t next = 2; next < program.decisions_at.size(); ++next) {
    const std::uint64_t* at = &program.decisions_at[next];
    EXPECT_GT(at[0] - at[-1], at[-1] - at[-2]);
  }
  EXPECT_EQ(program.winner(), 1);
  program.run(2 * kChange);
  EXPECT_EQ(program.winner(), Autotuner::kMpi);
}

TEST(Autotuner, OneStallDoesNotDecide) {
  for (std::uint64_t stall = 10; stall < 60; ++stall) {
    ModelProgram program({2, 1}, [stall](int candidate, std::uint64_t call) {
      return call == stall ? 1e4 : 20.0 - 10 * candidate;
    });
    program.run(200);
    EXPECT_EQ(program.winner(), 1) << stall;
  }
}

TEST(Autotuner, SeesACostThatIsPaidAfterTheCall) {
  ModelProgram program({2, 1}, steady({50, 10}), steady({100, 200}));
  program.run(300);
  EXPECT_EQ(program.winner(), Autotuner::kMpi);
}

TEST(Autotuner, SeesThroughTheProgramsOwnNoise) {
  int right = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    std::exponential_distribution<double> noise;
    ModelProgram program(
        {2, 0, 1, seed},
        [&](int candidate, std::uint64_t) { return (30.0 - 10 * candidate) + 5 * noise(random); },
        [&](int, std::uint64_t) { return 1000 * noise(random); });
    program.run(150);
    right += program.winner();
  }
  EXPECT_GE(right, 95);
}

// The candidate that wins the tiny calls loses far more on the huge ones.
TEST(Autotuner, WeighsAWholeCycleOfUnevenCalls) {
  for (const std::uint64_t cycle : {2, 3, 6}) {
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      ModelProgram program({2, 1, 1, seed, true, false}, [cycle](int candidate, std::uint64_t call) {
        return call % cycle == 0 ? 10'000.0 + 3000 * candidate : 100.0 - 60 * candidate;
      });
      program.run(130);
      EXPECT_EQ(program.winner(), Autotuner::kMpi) << cycle << " " << seed;
    }
  }
}

TEST(Autotuner, ThePriorIsUsedWhileNobodyCanScore) {
  ModelProgram program({2, 1, 1, 0, false, false}, steady({0, 0}), steady({10, 100}));
  program.run(100, false);
  EXPECT_EQ(program.run(100, false), 100);
  program.run(100);
  EXPECT_EQ(program.winner(), Autotuner::kMpi);
}

}  // namespace carpool::testing
