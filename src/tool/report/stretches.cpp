#include "tool/report/stretches.h"

#include <algorithm>
#include <cmath>

#include "common/statistics.h"

namespace carpool::tool {
namespace {

double lost_in(const Steps& steps, std::size_t step, double usual) {
  return steps.seconds(step) - usual * steps.progress[step];
}

// Noise can lift a neighbour of a slow stretch just over the line.
Stretch without_faint_ends(const Steps& steps, Stretch stretch, double usual) {
  std::vector<double> losses;
  for (std::size_t step = stretch.first; step <= stretch.last; ++step)
    losses.push_back(lost_in(steps, step, usual));
  const double faint = quantile(losses, 0.75) / 4;
  while (lost_in(steps, stretch.first, usual) < faint) ++stretch.first;
  while (lost_in(steps, stretch.last, usual) < faint) --stretch.last;
  for (std::size_t step = stretch.first; step <= stretch.last; ++step)
    stretch.lost_seconds += lost_in(steps, step, usual);
  return stretch;
}

// Every second or third call is slow: the marker is called several times in each of the program's steps.
bool is_rhythm(const std::vector<Stretch>& stretches, std::size_t steps) {
  constexpr std::size_t kLongestBeat = 4;
  return stretches.size() >= 4 && (stretches.size() + 2) * kLongestBeat > steps;
}

}  // namespace

NormalStep normal_step_of(const Steps& steps) {
  constexpr std::size_t kShortestGoodWhile = 5;
  // The iterations of pw.x, between calls that nobody meant as steps, differ twofold as a matter of course.
  const double much_quicker = steps.is_by_pcontrol ? 1.5 : 3;
  // The scatter is taken from the quick side, which slow steps cannot disturb.
  const auto normal_in = [&](std::size_t first, std::size_t end) {
    std::vector<double> seconds;
    for (std::size_t step = first; step < end; ++step)
      seconds.push_back(steps.seconds(step) * (2 - steps.progress[step]));
    return NormalStep{quantile(seconds, 0.4), quantile(seconds, 0.4) - quantile(seconds, 0.1)};
  };
  const NormalStep usual{steps.usual_seconds(), normal_in(1, steps.count()).scatter};
  const std::size_t length = std::max(kShortestGoodWhile, steps.count() / 5);
  NormalStep quickest = usual;
  for (std::size_t first = 1; steps.are_marked() && first + length <= steps.count();
       first += 1 + length / 8) {
    const NormalStep here = normal_in(first, first + length);
    if (here.seconds < quickest.seconds) quickest = here;
  }
  return much_quicker * quickest.seconds < usual.seconds ? quickest : usual;
}

std::vector<Stretch> slow_stretches(const Steps& steps) {
  constexpr double kLeastSlowdown = 0.3;
  constexpr double kScattersOut = 4;
  const auto [usual, scatter] = normal_step_of(steps);
  if (steps.count() < 4 || usual <= 0 || scatter > 0.5 * usual) return {};
  const double line =
      steps.are_marked() ? std::max(kLeastSlowdown * usual, kScattersOut * scatter) : 0.6 * usual;

  std::vector<Stretch> stretches;
  for (std::size_t step = 0; step < steps.count(); ++step) {
    if (lost_in(steps, step, usual) <= line) continue;
    if (stretches.empty() || stretches.back().last + 1 != step) stretches.push_back({step, step, 0});
    stretches.back().last = step;
  }
  // The first step holds the program's start, and windows at either end hold whatever is not the main loop.
  std::erase_if(stretches, [&](const Stretch& stretch) {
    return steps.are_marked() ? stretch.last == 0 : stretch.first == 0 || stretch.last + 1 == steps.count();
  });
  if (!steps.is_by_pcontrol && is_rhythm(stretches, steps.count())) return {};
  for (Stretch& stretch : stretches) stretch = without_faint_ends(steps, stretch, usual);
  return stretches;
}

double lost_seconds_in(const std::vector<Stretch>& stretches) {
  double seconds = 0;
  for (const Stretch& stretch : stretches) seconds += stretch.lost_seconds;
  return seconds;
}

Spans spans_of(const Steps& steps, const std::vector<Stretch>& stretches) {
  Spans spans;
  for (const Stretch& stretch : stretches)
    spans.add(stretch.first > 0 ? steps.end(stretch.first - 1) : 0, steps.end(stretch.last));
  return spans;
}

StepContrast contrast_steps(const Run& run, CodeIndex& code, const std::vector<Stretch>& stretches,
                            const std::vector<int>& ranks) {
  const Steps& steps = run.steps;
  const std::vector<Stretch> all = slow_stretches(steps);
  const auto progress_in = [&](const std::vector<Stretch>& some) {
    double sum = 0;
    for (const Stretch& stretch : some) {
      for (std::size_t step = std::max<std::size_t>(stretch.first, 1); step <= stretch.last; ++step)
        sum += steps.progress[step];
    }
    return sum;
  };
  StepContrast contrast;
  contrast.slow_steps = progress_in(stretches);
  contrast.normal_steps = progress_in({{1, steps.count() - 1, 0}}) - progress_in(all);

  const Spans slow = spans_of(steps, stretches);
  const Spans not_normal = spans_of(steps, all);
  const std::vector<int> some = spread_of(ranks, kMostSampledRanks);
  const double usual_part = contrast.slow_steps / std::max(contrast.normal_steps, 1.0);
  for_each_sample(run, code, some, [&](int rank, const StackSample& sample, const SampledStack& stack) {
    if (sample.time < steps.end(0) || sample.time > steps.end(steps.count() - 1)) return;
    const bool is_slow = slow.touch(sample.time, sample.time);
    if (!is_slow && not_normal.touch(sample.time, sample.time)) return;
    (is_slow ? contrast.slow : contrast.normal)[stack] += sample.seconds / static_cast<double>(some.size());
    if (sample.activity != Activity::in_mpi)
      contrast.excess_by_rank[rank] += sample.seconds * (is_slow ? 1 : -usual_part);
  });
  return contrast;
}

StackSeconds StepContrast::excess() const {
  StackSeconds stacks = slow;
  for (const auto& [stack, seconds] : normal)
    stacks[stack] -= seconds * slow_steps / std::max(normal_steps, 1.0);
  return stacks;
}

}  // namespace carpool::tool
