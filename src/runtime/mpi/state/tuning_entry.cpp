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

std::size_t largest_of_class(const Subject& subject) { return std::size_t{1} << subject.size_class(); }

bool is_likely_to_win(const Subject& subject, const Engine& engine) {
  const Agreement& agreement = engine.agreement();
  const std::size_t bytes = largest_of_class(subject);
  if (agreement.layout->most_seats() == 1) return false;
  // Between so few ranks, the generalized request costs what the arena saves.
  if (form_of(subject.operation) != Form::blocking && agreement.layout->ranks() < kFewestRanksForPending)
    return false;
  if (!is_all_to_all(subject.operation)) return bytes <= kLikelyWinOfMeeting;
  return bytes <=
         (agreement.layout->nodes() > 1 ? agreement.timetable.plan.block_limit : kLikelyWinOnOneNode);
}

Race::Rules rules_for(const Subject& subject, const Engine& engine, std::size_t runners) {
  return {static_cast<int>(runners),
          is_likely_to_win(subject, engine) ? 1 : Race::kMpi,
          engine.agreement().layout->ranks(),
          hash_word(hash_word(1, static_cast<std::uint64_t>(subject.operation)), subject.size_class()),
          form_of(subject.operation) == Form::blocking,
          (subject.block > 0 || subject.operation == Operation::barrier) &&
              form_of(subject.operation) == Form::blocking};
}

int carriers_in(const Timetable& timetable, const Variant& variant) {
  std::set<int> seats;
  for (const Lane& lane : timetable.lanes) seats.insert(lane.carrier_seat(variant));
  return static_cast<int>(seats.size());
}

}  // namespace

Reason reason_against(const Subject& subject, const Engine& engine) {
  if (subject.operation != Operation::allreduce) return Reason::none;
  const std::size_t usual_piece = std::max(engine.agreement().meetings.usual_note_area, kEnclosedBytes);
  const std::size_t limit = subject.is_raced
                                ? kMostRoundsToTry * engine.meeting().piece_bytes(Agenda::broadcast)
                                : std::min(kLargestUnracedSum, kMostRoundsUnraced * usual_piece);
  return subject.block > limit ? Reason::large_blocks : Reason::none;
}

Variant widest_variant(const Subject& subject, const Engine& engine) {
  // In a second round the root would wait for its readers.
  if (subject.operation == Operation::bcast)
    return {.meeting_limit = engine.meeting().piece_bytes(Agenda::broadcast)};
  if (subject.operation != Operation::allgather && subject.operation != Operation::allgatherv) return {};
  return {.meeting_limit = kMostRoundsToTry * engine.meeting().piece_bytes(Agenda::gather)};
}

std::vector<Contest::Runner> Contest::runners_for(const Subject& subject, const Engine& engine) {
  const Timetable& timetable = engine.agreement().timetable;
  const std::size_t limit = timetable.plan.block_limit;
  const std::size_t bytes = has_sizes_by_pair(subject.operation) ? limit : largest_of_class(subject);
  const bool has_bundles = is_all_to_all(subject.operation) && limit > 0 && bytes / 2 < limit;

  std::vector<Variant> variants{{limit, Staffing::judged}};
  // Between two nodes there is one trip, and so one carrier.
  if (has_bundles && engine.agreement().layout->nodes() > 2) variants.push_back({limit, Staffing::opposite});
  if (has_bundles && bytes > kAlwaysWorthBundling)
    variants.push_back({kAlwaysWorthBundling, Staffing::judged});
  if (has_bundles && timetable.slot_limit > 0 &&
      (has_sizes_by_pair(subject.operation) || bytes / 2 < timetable.slot_limit))
    variants.push_back({.bundle_limit = limit, .slot_limit = 0});
  if (const std::size_t widest = widest_variant(subject, engine).meeting_limit; widest != SIZE_MAX) {
    variants.front().meeting_limit = std::min(widest, kLikelyWinOfMeeting);
    if (widest > kLikelyWinOfMeeting) variants.push_back({.bundle_limit = limit, .meeting_limit = widest});
  }
  std::vector<Runner> runners(1);
  for (const Variant& variant : variants)
    runners.push_back({variant, has_bundles ? carriers_in(timetable, variant) : 0});
  return runners;
}

Contest::Contest(const Subject& subject, Engine& engine)
    : subject_(subject),
      ranks_(engine.agreement().layout->ranks()),
      tally_(engine.process().tally()),
      runners_(runners_for(subject, engine)),
      race_(rules_for(subject, engine, runners_.size())) {}

Choice Contest::next_raced_call(std::size_t own_largest_block) {
  tally_.raced();
  const int runner = race_.enter(std::chrono::steady_clock::now());
  for (int index = Race::kPlain + 1; index < std::ssize(runners_); ++index) {
    if (runners_[index].variant.routes_like(runners_[Race::kPlain].variant, own_largest_block))
      race_.note_same_as_plain(index);
  }
  return {runner == Race::kMpi ? Reason::trial : Reason::none, runners_[runner].variant, &race_};
}

void Contest::score(Engine& engine) {
  const bool has_verdict =
      race_.score([&](std::span<std::int64_t> numbers) { engine.reduce_over_ranks(numbers, mpi().sum); });
  if (!has_verdict) return;
  const Race::Verdict& verdict = race_.verdict();
  const Runner& winner = runners_[verdict.winner];
  tally_.saved(subject_.operation, verdict.saved_since_rest);
  tally_.decided({subject_.operation, ranks_, subject_.block == 0 ? 0 : largest_of_class(subject_)},
                 {verdict.winner != Race::kMpi, winner.carriers, winner.variant.bundle_limit,
                  verdict.mpi_seconds, verdict.rival_seconds});
}

}  // namespace carpool::runtime
