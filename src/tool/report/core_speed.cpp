// The same work takes longer on a core that is throttled, or whose other hyperthread is busy with something
// that the kernel cannot see, as in a virtual machine. Each sample times a fixed loop, which tells that from
// more work.

#include "common/statistics.h"
#include "tool/findings/phrases.h"
#include "tool/report/samples.h"

namespace carpool::tool {
namespace {

// Where a busy hyperthread doubled the loop's time, vector arithmetic took 1.4 times as long and libm 1.55
// times.
constexpr double kSlowdownOfRealWork = 0.6;

// A slower core slows all functions, so one whose share rises this much is extra work.
constexpr double kRiseOfExtraWork = 1.6;

struct SampleSet {
  double share_of(const std::string& function, const CodeIndex& code) const {
    const std::vector<Hotspot> functions = functions_in(stacks, code);
    const auto own = std::ranges::find(functions, function, &Hotspot::function);
    const double all = sum_of(functions, &Hotspot::seconds);
    return all > 0 && own != functions.end() ? own->seconds / all : 0;
  }

  // An interrupt can make one reading very long.
  double mean_loop() const {
    const double longest = 2 * quantile(loops, 0.9);
    const double sum = sum_of(loops, [&](double loop) { return std::min(loop, longest); });
    return sum / static_cast<double>(loops.size());
  }

  StackSeconds stacks;
  std::vector<double> loops;
};

}  // namespace

void allow_for_slower_cores(Finding& finding, const Run& run, CodeIndex& code, const CohortOf& cohort_of,
                            double usual_work) {
  constexpr double kNoticeable = 1.1;
  std::set<int> ranks;
  for (const std::vector<int>& group : {*finding.ranks, ranks_of(run)}) {
    for (const int rank : spread_of(group, kMostSampledRanks / 2)) ranks.insert(rank);
  }
  SampleSet suspect;
  SampleSet rest;
  for_each_sample(run, code, {ranks.begin(), ranks.end()},
                  [&](int rank, const StackSample& sample, const SampledStack& stack) {
                    const Cohort cohort = cohort_of(rank, sample.time);
                    if (cohort == Cohort::neither) return;
                    SampleSet& samples = cohort == Cohort::suspect ? suspect : rest;
                    samples.stacks[stack] += sample.seconds;
                    if (sample.loop_nanoseconds > 0) samples.loops.push_back(sample.loop_nanoseconds);
                  });
  if (finding.stack.empty() || suspect.loops.empty() || rest.loops.empty()) return;
  const double slowness = suspect.mean_loop() / rest.mean_loop();
  const std::string& function = finding.stack.front().function;
  const double share = suspect.share_of(function, code);
  const bool is_extra_work = share > kRiseOfExtraWork * rest.share_of(function, code) &&
                             share * (usual_work + finding.cost) > finding.cost / 2;
  if (slowness < kNoticeable || is_extra_work) return;

  const std::string cause = formatted(
      "A fixed loop took {:.1f} times as long there, as on a core that is throttled or shared with another "
      "machine.",
      slowness);
  if (finding.cost - kSlowdownOfRealWork * (slowness - 1) * usual_work >= kWorthReporting * run.seconds)
    return finding.evidence.push_back("Part of this is not more work. " + cause);
  finding.is_only_a_note = true;
  finding.summary = formatted("{} was lost to slower cores, on {}. {}", say_share(finding.cost, run.seconds),
                              say_ranks(*finding.ranks), cause);
}

}  // namespace carpool::tool
