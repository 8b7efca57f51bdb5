#include "runtime/engine/select/autotuner.h"

#include <gtest/gtest.h>

#include <random>

namespace carpool::testing {

using namespace runtime;
namespace {

// A modelled program that makes one kind of call.
class Track {
 public:
  // Microseconds of a runner's call, by the call's number.
  using Cost = std::function<double(int runner, std::uint64_t call)>;

  Track(
      const Race::Rules& rules, Cost inside, Cost afterwards = [](int, std::uint64_t) { return 0.0; })
      : race_(rules), inside_(std::move(inside)), afterwards_(std::move(afterwards)) {}

  // Gives the mean microseconds from one call to the next.
  double run(std::uint64_t calls, bool may_score = true) {
    const Race::Time start = now_;
    for (const std::uint64_t end = calls_ + calls; calls_ < end; ++calls_) {
      const bool is_resting = race_.take_resting_call();
      const int runner = is_resting ? winner() : race_.enter(now_);
      if (!is_resting && calls_ < twin_until) race_.note_same_as_plain(2);
      if (is_resting) saved += race_.verdict().saved_by_each_call();
      if (may_score && race_.awaits_scores() && race_.score([](std::span<std::int64_t>) {})) {
        verdicts_at.push_back(calls_);
        saved += race_.verdict().saved_since_rest;
      }
      pass(inside_(runner, calls_));
      if (!is_resting) race_.leave(now_);
      pass(afterwards_(runner, calls_));
    }
    return std::chrono::duration<double, std::micro>(now_ - start).count() / static_cast<double>(calls);
  }

  int winner() const { return race_.verdict().winner; }

  std::vector<std::uint64_t> verdicts_at;
  double saved = 0;
  std::uint64_t twin_until = 0;  // Before this call, runner 2 does what runner 1 does.

 private:
  void pass(double microseconds) { now_ += std::chrono::nanoseconds(std::llround(microseconds * 1e3)); }

  Race race_;
  Cost inside_;
  Cost afterwards_;
  Race::Time now_;
  std::uint64_t calls_ = 0;
};

Track::Cost steady(const std::vector<double>& times) {
  return [times](int runner, std::uint64_t /*call*/) { return times.at(runner); };
}

}  // namespace

TEST(Race, TheFastestWinsWhoeverWasTheFavourite) {
  for (const std::vector<double>& times :
       {std::vector<double>{10, 11, 30}, {900, 10, 12}, {20, 100, 17}, {10, 500, 5000}}) {
    const auto fastest = std::min_element(times.begin(), times.end());
    for (const int favourite : {0, 1}) {
      Track track({3, favourite}, steady(times));
      track.run(300);
      EXPECT_EQ(track.winner(), fastest - times.begin());
      EXPECT_LT(track.run(200'000), 1.02 * *fastest);
    }
  }
}

TEST(Race, AVariantWinsOnlyOnCallsThatItTreatsDifferently) {
  Track track({3, 1}, steady({100, 20, 10}));
  track.twin_until = 300;
  track.run(300);
  EXPECT_EQ(track.winner(), 1);
  track.run(200'000);
  EXPECT_EQ(track.winner(), 2);
}

TEST(Race, TheMpiWinsATie) {
  Track track({2, 1}, steady({10, 10}),
              [](int /*runner*/, std::uint64_t call) { return static_cast<double>(call * call % 7); });
  track.run(300);
  EXPECT_EQ(track.winner(), Race::kMpi);
}

TEST(Race, AFarSlowerMpiGetsThreeCalls) {
  Track track({2, 1}, steady({1e6, 1}));
  EXPECT_NEAR(track.run(1000), 3001, 1);
  EXPECT_NEAR(track.saved, 997, 0.1);
}

TEST(Race, LooksAgainMoreAndMoreRarelyAndFollowsAChange) {
  constexpr std::uint64_t kChange = 500'000;
  Track track({2, 1},
              [](int runner, std::uint64_t call) { return (runner == 0) == (call < kChange) ? 20.0 : 10.0; });
  track.run(kChange);
  ASSERT_GE(track.verdicts_at.size(), 4U);
  for (std::size_t next = 2; next < track.verdicts_at.size(); ++next) {
    const std::uint64_t* at = &track.verdicts_at[next];
    EXPECT_GT(at[0] - at[-1], at[-1] - at[-2]);
  }
  EXPECT_EQ(track.winner(), 1);
  track.run(2 * kChange);
  EXPECT_EQ(track.winner(), Race::kMpi);
}

TEST(Race, OneStallDoesNotDecide) {
  for (std::uint64_t stall = 10; stall < 60; ++stall) {
    Track track({2, 1},
                [stall](int runner, std::uint64_t call) { return call == stall ? 1e4 : 20.0 - 10 * runner; });
    track.run(200);
    EXPECT_EQ(track.winner(), 1) << stall;
  }
}

TEST(Race, SeesACostThatIsPaidAfterTheCall) {
  Track track({2, 1}, steady({50, 10}), steady({100, 200}));
  track.run(300);
  EXPECT_EQ(track.winner(), Race::kMpi);
}

TEST(Race, SeesThroughTheProgramsOwnNoise) {
  int right = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    std::exponential_distribution<double> noise;
    Track track(
        {2, 0, 1, seed}, [&](int runner, std::uint64_t) { return (30.0 - 10 * runner) + 5 * noise(random); },
        [&](int, std::uint64_t) { return 1000 * noise(random); });
    track.run(150);
    right += track.winner();
  }
  EXPECT_GE(right, 95);
}

// The runner that wins the tiny calls loses far more on the huge ones.
TEST(Race, WeighsAWholeCycleOfUnevenCalls) {
  for (const std::uint64_t cycle : {2, 3, 6}) {
    for (std::uint64_t seed = 0; seed < 10; ++seed) {
      Track track({2, 1, 1, seed, true, false}, [cycle](int runner, std::uint64_t call) {
        return call % cycle == 0 ? 10'000.0 + 3000 * runner : 100.0 - 60 * runner;
      });
      track.run(130);
      EXPECT_EQ(track.winner(), Race::kMpi) << cycle << " " << seed;
    }
  }
}

TEST(Race, TheFavouriteHasTheCallsWhileNobodyCanScore) {
  Track track({2, 1, 1, 0, false, false}, steady({0, 0}), steady({10, 100}));
  track.run(100, false);
  EXPECT_EQ(track.run(100, false), 100);
  track.run(100);
  EXPECT_EQ(track.winner(), Race::kMpi);
}

}  // namespace carpool::testing
