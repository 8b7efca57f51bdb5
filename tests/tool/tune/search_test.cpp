#include "tool/tune/search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "common/error.h"

namespace carpool {

using namespace tool;
namespace {

// A job of 10 s, whose time each variable multiplies by its value. Time passes only in its runs.
class ModelledRunner final : public JobRunner {
 public:
  RunResult run(const std::string& /*name*/, const Environment& changes, double limit_seconds) override {
    double seconds = 10;
    for (const auto& [name, value] : changes) seconds *= std::stod(value);
    RunResult result{RunEnd::finished, seconds, seconds};
    disturb(changes, result);
    history.push_back(changes);
    if (result.seconds > limit_seconds) result = {RunEnd::timed_out, limit_seconds};
    result.wall_seconds = result.seconds;
    budget -= result.seconds;
    return result;
  }
  double seconds_left() const override { return budget; }

  SearchResult search(const std::vector<TuneCandidate>& candidates) {
    return search_settings(candidates, {}, *this);
  }

  double budget = 1e6;
  std::function<void(const Environment&, RunResult&)> disturb = [](const Environment&, RunResult&) {};
  std::vector<Environment> history;
};

TuneCandidate factor_in(const std::string& group, const std::string& name, double factor) {
  return {group, name, {{name, std::to_string(factor)}}};
}

std::vector<TuneCandidate> idle_candidates() {
  std::vector<TuneCandidate> candidates;
  for (const char* group : {"a", "b", "c", "d", "e", "f"}) {
    for (const char* name : {"1", "2", "3"})
      candidates.push_back(factor_in(group, std::string(group) + name, 1));
  }
  return candidates;
}

std::vector<std::string> variables_of_best(const SearchResult& result) {
  std::vector<std::string> names;
  if (!result.best) return names;
  for (const auto& [name, value] : result.best->changes) names.push_back(name);
  return names;
}

// Of 300 seeded searches in which runs scatter by 8%, and one in twenty takes half as long again.
int noisy_searches_that_find(const std::vector<TuneCandidate>& candidates,
                             const std::vector<std::string>& best) {
  int count = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    ModelledRunner runner;
    runner.disturb = [&](const Environment&, RunResult& run) {
      run.seconds *= std::lognormal_distribution(0.0, 0.08)(random) * (random() % 20 == 0 ? 1.5 : 1);
    };
    count += variables_of_best(runner.search(candidates)) == best ? 1 : 0;
  }
  return count;
}

TEST(TuneSearch, CombinesTheFastestOfEachGroup) {
  ModelledRunner runner;
  const SearchResult result =
      runner.search({factor_in("road", "good", 0.8), factor_in("road", "best", 0.5),
                     factor_in("wait", "slow", 1.2), factor_in("eager", "more", 0.8)});
  ASSERT_THAT(variables_of_best(result), testing::ElementsAre("best", "more"));
  EXPECT_DOUBLE_EQ(result.baseline_seconds, 10);
  EXPECT_DOUBLE_EQ(result.best->against_baseline.gain(), 2.5);
  EXPECT_EQ(result.runs, runner.history.size());
}

TEST(TuneSearch, LeavesOutWhatHelpsOnlyWithoutTheWinner) {
  ModelledRunner runner;
  runner.disturb = [](const Environment& changes, RunResult& run) {
    run.seconds *= changes.size() == 2 ? 1.5 : 1;
  };
  EXPECT_THAT(
      variables_of_best(runner.search({factor_in("road", "first", 0.5), factor_in("wait", "second", 0.7)})),
      testing::ElementsAre("first"));
}

TEST(TuneSearch, KeepsItsWinnersThroughOneFailureAtAnyTime) {
  const std::vector candidates{factor_in("road", "first", 0.5), factor_in("wait", "second", 0.7)};
  for (int before_failure = 6; before_failure < 20; ++before_failure) {
    ModelledRunner runner;
    runner.disturb = [left = before_failure](const Environment& changes, RunResult& run) mutable {
      if (changes.size() == 1 && left-- == 0) run.end = RunEnd::failed;
    };
    EXPECT_THAT(variables_of_best(runner.search(candidates)), testing::ElementsAre("first", "second"))
        << before_failure;
  }
}

TEST(TuneSearch, KeepsToThePlannedRunsAndIgnoresATinyGain) {
  ModelledRunner runner;
  std::vector<TuneCandidate> candidates = idle_candidates();
  candidates.push_back(factor_in("g", "tiny", 0.98));
  const SearchResult result = runner.search(candidates);
  EXPECT_FALSE(result.best);
  EXPECT_EQ(result.runs, planned_runs(candidates, {}));
}

TEST(TuneSearch, SeldomMistakesNoiseForAGain) {
  EXPECT_GE(noisy_searches_that_find(idle_candidates(), {}), 297);
}

TEST(TuneSearch, FindsAGainThroughNoiseAndAddsNoUselessSetting) {
  std::vector<TuneCandidate> candidates = idle_candidates();
  candidates[1] = factor_in("a", "real", 0.65);
  EXPECT_GE(noisy_searches_that_find(candidates, {"real"}), 270);
}

TEST(TuneSearch, IsNotFooledByAColdStartOrADrift) {
  ModelledRunner runner;
  runner.disturb = [&](const Environment&, RunResult& run) {
    run.seconds *= runner.history.empty() ? 3 : std::pow(0.96, runner.history.size());
  };
  const SearchResult result = runner.search(idle_candidates());
  EXPECT_FALSE(result.best);
  EXPECT_LT(result.baseline_seconds, 10);
}

TEST(TuneSearch, ALuckyRunNeitherWinsNorHidesTheNext) {
  ModelledRunner runner;
  runner.disturb = [&](const Environment&, RunResult& run) {
    run.seconds *= runner.history.size() == 2 ? 0.6 : 1;
  };
  const SearchResult result = runner.search({factor_in("road", "lucky", 1), factor_in("road", "real", 0.8)});
  EXPECT_TRUE(runner.history.at(2).contains("lucky"));
  EXPECT_THAT(variables_of_best(result), testing::ElementsAre("real"));
}

TEST(TuneSearch, WithdrawsAWinnerWhoseLuckEnds) {
  ModelledRunner runner;
  runner.disturb = [&](const Environment& changes, RunResult& run) {
    run.seconds *= changes.contains("lucky") && runner.history.size() < 12 ? 0.8 : 1;
  };
  const SearchResult result = runner.search({factor_in("road", "lucky", 1)});
  EXPECT_GT(result.runs, 12);
  EXPECT_FALSE(result.best);
}

TEST(TuneSearch, DropsWhatFailsOrHangsAfterOneRun) {
  ModelledRunner runner;
  runner.disturb = [](const Environment& changes, RunResult& run) {
    if (changes.contains("crash")) run.end = RunEnd::failed;
  };
  const SearchResult result = runner.search(
      {factor_in("road", "crash", 0.1), factor_in("road", "hang", 1e4), factor_in("road", "good", 0.5)});
  EXPECT_THAT(variables_of_best(result), testing::ElementsAre("good"));
  EXPECT_EQ(result.tried[0].outcome, CandidateOutcome::failed);
  EXPECT_EQ(result.tried[1].outcome, CandidateOutcome::timed_out);
  EXPECT_EQ(result.tried[0].runs + result.tried[1].runs, 2);
  EXPECT_GT(runner.budget, 1e6 - 200);
}

TEST(TuneSearch, WithdrawsAWinnerThatFailsLater) {
  ModelledRunner runner;
  bool has_reached_next_group = false;
  runner.disturb = [&](const Environment& changes, RunResult& run) {
    if (has_reached_next_group && changes.size() == 1 && changes.contains("flaky")) run.end = RunEnd::failed;
    has_reached_next_group = has_reached_next_group || changes.contains("idle");
  };
  const SearchResult result = runner.search(
      {factor_in("road", "flaky", 0.5), factor_in("wait", "idle", 1), factor_in("eager", "sound", 0.8)});
  EXPECT_THAT(variables_of_best(result), testing::ElementsAre("sound"));
  EXPECT_EQ(result.tried[0].outcome, CandidateOutcome::failed);
}

TEST(TuneSearch, NeverOverspendsAndFindsAnEarlyWinnerInTenRuns) {
  std::vector<TuneCandidate> candidates = idle_candidates();
  candidates[0] = factor_in("a", "real", 0.8);
  for (int budget = 15; budget < 500; budget += 5) {
    ModelledRunner runner;
    runner.budget = budget;
    const SearchResult result = runner.search(candidates);
    EXPECT_GE(runner.budget, 0) << budget;
    EXPECT_TRUE(budget < 100 || result.best) << budget;
    EXPECT_TRUE(budget > 80 || (!result.best && !result.cut_short.empty())) << budget;
    EXPECT_TRUE(budget != 50 || result.tried[0].outcome == CandidateOutcome::unconfirmed);
  }
}

TEST(TuneSearch, RefusesABaselineThatFailsOrOutlastsTheBudget) {
  ModelledRunner runner;
  runner.budget = 9;
  EXPECT_THROW(runner.search(idle_candidates()), Error);
  runner.budget = 100;
  runner.disturb = [](const Environment&, RunResult& run) { run.end = RunEnd::failed; };
  EXPECT_THROW(runner.search(idle_candidates()), Error);
  EXPECT_EQ(runner.history.size(), 2);
}

TEST(TuneSearch, KeepsItsWinnerWhenItIsHalted) {
  ModelledRunner runner;
  runner.disturb = [](const Environment& changes, RunResult& run) {
    if (changes.contains("late")) run = {RunEnd::halted, 0, 0, "a signal"};
  };
  const SearchResult result =
      runner.search({factor_in("road", "early", 0.5), factor_in("wait", "late", 0.5)});
  EXPECT_THAT(variables_of_best(result), testing::ElementsAre("early"));
  EXPECT_EQ(result.cut_short, "a signal");
}

}  // namespace
}  // namespace carpool
