#include "runtime/mpi/state/tuning_entry.h"

#include <set>

#include "common/hash.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

// Below this nobody has seen direct messages beat a bundle, and a trial of them costs as much as the MPI.
constexpr std::size_t kAlwaysWorthBundling = kKiB;

// Until a race says otherwise. docs/performance.md has the measurements.
constexpr std::size_t kLikelyWinOnOneNode = 64 * kKiB;
constexpr std::size_t kLikelyWinOfMeeting = 4 * kKiB;
constexpr int kFewestRanksForPending = 3;

constexpr std::size_t kMostRoundsToTry = 64;
// Nothing corrects these two, since floating-point sums are not raced.
constexpr std::size_t kLargestUnracedSum = 64 * kKiB;
constexpr std::size_t kMostRoundsUnraced = 4;

std::size_t largest_of_class(const SelectionKey& key) { return std::size_t{1} << key.size_class(); }

bool is_likely_to_win(const SelectionKey& key, const MpiTeam& team) {
  const TeamConfig& team_config = team.team_config();
  const std::size_t bytes = largest_of_class(key);
  if (team_config.layout->largest_node_size() == 1) return false;
  // Between so few ranks, the generalized request costs what the arena saves.
  if (form_of(key.operation) != Form::blocking && team_config.layout->ranks() < kFewestRanksForPending)
    return false;
  if (!is_all_to_all(key.operation)) return bytes <= kLikelyWinOfMeeting;
  return bytes <=
         (team_config.layout->nodes() > 1 ? team_config.schedule.plan.block_limit : kLikelyWinOnOneNode);
}

Autotuner::Rules rules_for(const SelectionKey& key, const MpiTeam& team, std::size_t candidates) {
  return {static_cast<int>(candidates),
          is_likely_to_win(key, team) ? 1 : Autotuner::kMpi,
          team.team_config().layout->ranks(),
          hash_word(hash_word(1, static_cast<std::uint64_t>(key.operation)), key.size_class()),
          form_of(key.operation) == Form::blocking,
          (key.block > 0 || key.operation == Operation::barrier) && form_of(key.operation) == Form::blocking};
}

int leaders_in(const Schedule& schedule, const Config& config) {
  std::set<int> node_size;
  for (const Channel& channel : schedule.channels) node_size.insert(channel.leader_local_rank(config));
  return static_cast<int>(node_size.size());
}

}  // namespace

Reason reason_against(const SelectionKey& key, const MpiTeam& team) {
  if (key.operation != Operation::allreduce) return Reason::none;
  const std::size_t usual_piece = std::max(team.team_config().hierarchy.usual_slot_area, kInlineBytes);
  const std::size_t limit = key.is_raced ? kMostRoundsToTry * team.meeting().piece_bytes(Agenda::broadcast)
                                         : std::min(kLargestUnracedSum, kMostRoundsUnraced * usual_piece);
  return key.block > limit ? Reason::large_blocks : Reason::none;
}

Config widest_config(const SelectionKey& key, const MpiTeam& team) {
  // In a second round the root would wait for its readers.
  if (key.operation == Operation::bcast)
    return {.block_limit = team.meeting().piece_bytes(Agenda::broadcast)};
  if (key.operation != Operation::allgather && key.operation != Operation::allgatherv) return {};
  return {.block_limit = kMostRoundsToTry * team.meeting().piece_bytes(Agenda::gather)};
}

std::vector<TuningEntry::Candidate> TuningEntry::candidates_for(const SelectionKey& key,
                                                                const MpiTeam& team) {
  const Schedule& schedule = team.team_config().schedule;
  const std::size_t limit = schedule.plan.block_limit;
  const std::size_t bytes = has_sizes_by_pair(key.operation) ? limit : largest_of_class(key);
  const bool has_bundles = is_all_to_all(key.operation) && limit > 0 && bytes / 2 < limit;

  std::vector<Config> configs{{limit, LeaderCount::judged}};
  // Between two nodes there is one trip, and so one leader.
  if (has_bundles && team.team_config().layout->nodes() > 2)
    configs.push_back({limit, LeaderCount::opposite});
  if (has_bundles && bytes > kAlwaysWorthBundling)
    configs.push_back({kAlwaysWorthBundling, LeaderCount::judged});
  if (has_bundles && schedule.slot_limit > 0 &&
      (has_sizes_by_pair(key.operation) || bytes / 2 < schedule.slot_limit))
    configs.push_back({.bundle_limit = limit, .slot_limit = 0});
  if (const std::size_t widest = widest_config(key, team).block_limit; widest != SIZE_MAX) {
    configs.front().block_limit = std::min(widest, kLikelyWinOfMeeting);
    if (widest > kLikelyWinOfMeeting) configs.push_back({.bundle_limit = limit, .block_limit = widest});
  }
  std::vector<Candidate> candidates(1);
  for (const Config& config : configs)
    candidates.push_back({config, has_bundles ? leaders_in(schedule, config) : 0});
  return candidates;
}

TuningEntry::TuningEntry(const SelectionKey& key, MpiTeam& team)
    : key_(key),
      ranks_(team.team_config().layout->ranks()),
      stats_(team.process().stats()),
      candidates_(candidates_for(key, team)),
      autotuner_(rules_for(key, team, candidates_.size())) {}

Choice TuningEntry::next_raced_call(std::size_t own_largest_block) {
  stats_.raced();
  const int candidate = autotuner_.enter(std::chrono::steady_clock::now());
  for (int index = Autotuner::kPlain + 1; index < std::ssize(candidates_); ++index) {
    if (candidates_[index].config.routes_like(candidates_[Autotuner::kPlain].config, own_largest_block))
      autotuner_.note_same_as_plain(index);
  }
  return {candidate == Autotuner::kMpi ? Reason::trial : Reason::none, candidates_[candidate].config,
          &autotuner_};
}

void TuningEntry::score(MpiTeam& team) {
  const bool has_decision =
      autotuner_.score([&](std::span<std::int64_t> numbers) { team.reduce_over_ranks(numbers, mpi().sum); });
  if (!has_decision) return;
  const Autotuner::Decision& decision = autotuner_.decision();
  const Candidate& winner = candidates_[decision.winner];
  stats_.saved(key_.operation, decision.saved_while_exploring);
  stats_.decided({key_.operation, ranks_, key_.block == 0 ? 0 : largest_of_class(key_)},
                 {decision.winner != Autotuner::kMpi, winner.leaders, winner.config.bundle_limit,
                  decision.mpi_seconds, decision.carpool_seconds});
}

}  // namespace carpool::runtime
