#include "runtime/engine/select/tuning_entry.h"

#include <cmath>
#include <set>

#include "common/hash.h"
#include "runtime/engine/team_config.h"

namespace carpool::runtime {
namespace {

// Below this nobody has seen direct messages beat a bundle, and a trial of them costs as much as the MPI.
constexpr std::size_t kAlwaysWorthBundling = kKiB;

// The prior, until the autotuner says otherwise. docs/performance.md has the measurements.
constexpr std::size_t kLikelyWinOnOneNode = 64 * kKiB;
constexpr int kFewestRanksForPending = 3;
// Among fewer, the MPI is not so much slower that a trial of it would hurt.
constexpr int kFewestRanksForAWideMargin = 16;

std::size_t largest_of_class(const SelectionKey& key) { return std::size_t{1} << key.size_class(); }

bool is_likely_to_win(const SelectionKey& key, const TeamConfig& team) {
  const std::size_t bytes = largest_of_class(key);
  if (team.layout->largest_node_size() == 1) return false;
  // Between so few ranks, the generalized request costs what the arena saves.
  if (form_of(key.operation) != Form::blocking && team.layout->ranks() < kFewestRanksForPending) return false;
  if (key.algorithm->is_hierarchical()) {
    const bool is_bounded = key.block > 0 || key.may_hand_back() || !key.algorithm->has_buffers;
    return is_bounded && bytes <= key.algorithm->largest_likely_win;
  }
  return bytes <= (team.layout->nodes() > 1 ? team.schedule.plan.block_limit : kLikelyWinOnOneNode);
}

// The MPI's messages between nodes over Carpool's. Of an all-to-all, a quarter of that shows in the time, and
// less once the bytes matter.
double expected_slowdown(const SelectionKey& key, const Layout& layout) {
  constexpr double kMost = 64;
  if (key.algorithm->is_hierarchical()) return std::log2(layout.ranks());
  const double blocks_a_bundle =
      static_cast<double>(key.own_blocks) * layout.ranks() / layout.nodes() / layout.nodes();
  const auto bytes = static_cast<double>(std::max(key.own_largest_block, kAlwaysWorthBundling));
  return std::max(1.0, std::min(blocks_a_bundle / 4, kMost) * kAlwaysWorthBundling / bytes);
}

Autotuner::Options options_for(const SelectionKey& key, const TeamConfig& team, std::size_t candidates,
                               unsigned likely_losers) {
  const bool is_blocking = form_of(key.operation) == Form::blocking;
  return {.candidates = static_cast<int>(candidates),
          .prior = is_likely_to_win(key, team) ? Autotuner::kPlain : Autotuner::kMpi,
          .ranks = team.layout->ranks(),
          .seed = hash_word(hash_word(1, static_cast<std::uint64_t>(key.operation)), key.size_class()),
          .sees_call_ends = is_blocking,
          .has_even_calls = is_blocking && (key.block > 0 || !key.algorithm->has_buffers),
          .likely_losers = likely_losers};
}

int leaders_in(const Schedule& schedule, const Config& config) {
  std::set<int> leaders;
  for (const Channel& channel : schedule.channels) leaders.insert(channel.leader_local_rank(config));
  return static_cast<int>(leaders.size());
}

}  // namespace

std::vector<TuningEntry::Candidate> TuningEntry::candidates_for(const SelectionKey& key,
                                                                const TeamConfig& team) {
  const Schedule& schedule = team.schedule;
  const std::size_t limit = schedule.plan.block_limit;
  const bool has_any_size = has_sizes_by_pair(key.operation) || is_among_neighbours(key.operation);
  const std::size_t bytes = has_any_size ? limit : largest_of_class(key);
  const bool has_bundles = !key.algorithm->is_hierarchical() && limit > 0 && bytes / 2 < limit;
  std::vector<Config> configs{{limit, LeaderCount::judged}};
  // Between two nodes there is one step, and so one leader.
  if (has_bundles && team.layout->nodes() > 2) configs.push_back({limit, LeaderCount::opposite});
  if (has_bundles && bytes > kAlwaysWorthBundling)
    configs.push_back({kAlwaysWorthBundling, LeaderCount::judged});
  if (has_bundles && schedule.slot_limit > 0 && (has_any_size || bytes / 2 < schedule.slot_limit))
    configs.push_back({.bundle_limit = limit, .slot_limit = 0});
  if (const std::size_t widest = key.widest_config(team).block_limit; widest != SIZE_MAX) {
    configs.front().block_limit = std::min(widest, key.algorithm->largest_likely_win);
    if (widest > key.algorithm->largest_likely_win)
      configs.push_back({.bundle_limit = limit, .block_limit = widest});
  }

  std::vector<Candidate> candidates(1);
  for (const Config& config : configs)
    candidates.push_back({config, has_bundles ? leaders_in(schedule, config) : 0});
  return candidates;
}

// The MPI, and the configs that send the same messages as it does.
unsigned TuningEntry::likely_losers(const SelectionKey& key, const TeamConfig& team,
                                    std::span<const Candidate> candidates) {
  if (team.layout->nodes() == 1 || team.layout->ranks() < kFewestRanksForAWideMargin ||
      !is_likely_to_win(key, team))
    return 0;
  unsigned losers = 1U << unsigned{Autotuner::kMpi};
  for (unsigned index = Autotuner::kPlain; index < candidates.size(); ++index) {
    if (candidates[index].config.bundle_limit < team.schedule.plan.block_limit) losers |= 1U << index;
  }
  return losers;
}

TuningEntry::TuningEntry(const SelectionKey& key, const TeamConfig& team, Stats& stats,
                         TuningHistory& history)
    : key_(key),
      layout_(*team.layout),
      stats_(stats),
      history_(history),
      candidates_(candidates_for(key, team)),
      autotuner_(options_for(key, team, candidates_.size(), likely_losers(key, team, candidates_))) {}

Choice TuningEntry::explore(const SelectionKey& key) {
  stats_.explored();
  autotuner_.note_expected_slowdown(expected_slowdown(key, layout_));
  const int candidate = autotuner_.enter(std::chrono::steady_clock::now());
  for (int index = Autotuner::kPlain + 1; index < std::ssize(candidates_); ++index) {
    if (candidates_[index].config.routes_like(candidates_[Autotuner::kPlain].config, key.own_largest_block))
      autotuner_.note_same_as_plain(index);
  }
  return {candidate == Autotuner::kMpi ? Reason::trial : Reason::none, &candidates_[candidate].config,
          &autotuner_};
}

void TuningEntry::score(const Autotuner::SumOverRanks& sum) {
  if (!autotuner_.score(sum) || autotuner_.decision().mpi_seconds == 0) return;
  const Autotuner::Decision& decision = autotuner_.decision();
  const Candidate& winner = candidates_[decision.winner];
  history_.note(layout_, key_.operation, key_.size_class(), decision);
  stats_.saved(key_.operation, decision.saved_while_exploring);
  stats_.decided({key_.operation, layout_.ranks(), key_.block == 0 ? 0 : largest_of_class(key_)},
                 {decision.winner != Autotuner::kMpi, winner.leaders, winner.config.bundle_limit,
                  decision.mpi_seconds, decision.carpool_seconds});
}

}  // namespace carpool::runtime
