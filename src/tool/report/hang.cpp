// A job hangs if no call has completed on any rank for long. The wait-for graph then shows the cause.

#include <utility>

#include "common/statistics.h"
#include "tool/findings/phrases.h"
#include "tool/report/diagnosis.h"

namespace carpool::tool {
namespace {

constexpr double kShortestHang = 3;
constexpr double kStepsInAHang = 10;

// With no marker, the usual pause after which the job went on.
double usual_step_seconds(const Run& run) {
  const Steps& steps = run.steps;
  if (steps.are_marked()) return steps.usual_seconds_a_step();
  std::vector<double> gaps;
  double since = -1;
  for (std::size_t step = 0;
       step < steps.count() && steps.end(step) <= run.last_progress + steps.seconds(step); ++step) {
    const bool has_progress = std::ranges::any_of(run.ranks, [&](const RankSummary& rank) {
      const auto window = static_cast<std::size_t>((steps.end(step) - steps.seconds(step) / 2) /
                                                   rank.timeline.window_seconds);
      return window < rank.timeline.windows.size() && rank.timeline.windows[window].completed_calls > 0;
    });
    if (has_progress && since >= 0) gaps.push_back(steps.end(step) - since - steps.seconds(step));
    if (has_progress) since = steps.end(step);
  }
  return quantile(gaps, 0.5);
}

// Its process or its node has stopped, or has been killed.
bool has_stopped_writing(const RankSummary& rank, const Run& run) {
  return rank.status.ending == Ending::none_yet &&
         rank.status.elapsed + 2 * rank.status.write_interval + 1 < run.seconds;
}

// Nobody knows what these ranks were doing.
std::vector<int> unknown_ranks(const Run& run) {
  std::vector<int> ranks;
  for (int number = 0; number < run.profile.ranks(); ++number) {
    const RankSummary* rank = run.find(number);
    const bool is_lost =
        rank == nullptr || (rank->integrity != Integrity::intact &&
                            (rank->last_site() == kNoSiteId || has_stopped_writing(*rank, run)));
    if (is_lost) ranks.push_back(number);
  }
  return ranks;
}

// The call in which a rank has been for most of the stall.
const ThreadSnapshot* blocked_in(const RankSummary& rank, double since) {
  const auto snapshot = std::ranges::find_if(rank.snapshots, [&](const ThreadSnapshot& s) {
    return s.site != kNoSiteId && s.call_began >= 0 && s.call_began <= since;
  });
  return snapshot != rank.snapshots.end() && !rank.has_finished() ? &*snapshot : nullptr;
}

using Blocked = std::map<int, const ThreadSnapshot*>;

class WaitGraph {
 public:
  WaitGraph(const Run& run, const CodeIndex& code, const Blocked& blocked) : code_(code), blocked_(blocked) {
    for (const auto& [rank, snapshot] : blocked) members_[snapshot->comm_id];
    for (const RankSummary& rank : run.ranks) {
      for (const std::uint64_t comm_id : rank.comm_ids) {
        if (const auto found = members_.find(comm_id); found != members_.end())
          found->second.push_back(rank.rank);
      }
    }
  }

  std::set<int> awaited_by(const std::set<int>& ranks) const {
    std::set<int> awaited;
    std::set<Collective> collectives;
    for (const int rank : ranks) {
      const ThreadSnapshot& snapshot = *blocked_.at(rank);
      awaited.insert(snapshot.peers.begin(), snapshot.peers.end());
      if (snapshot.comm_id == 0 || !collectives.insert(collective_of(snapshot)).second) continue;
      for (const int member : members_.at(snapshot.comm_id)) {
        const auto other = blocked_.find(member);
        if (other == blocked_.end() || collective_of(*other->second) != collective_of(snapshot))
          awaited.insert(member);
      }
    }
    return awaited;
  }

 private:
  using Collective = std::pair<std::uint64_t, std::string_view>;
  Collective collective_of(const ThreadSnapshot& snapshot) const {
    return {snapshot.comm_id, code_.site(snapshot.site).operation};
  }

  const CodeIndex& code_;
  const Blocked& blocked_;
  std::map<std::uint64_t, std::vector<int>> members_;
};

enum class HangKind : std::uint8_t { absent, deadlock, unknown, nobody_waits };

struct HangCause {
  std::vector<int> ranks;
  HangKind kind;
};

std::string say_cause(const HangCause& cause) {
  const std::string ranks = say_ranks(cause.ranks);
  switch (cause.kind) {
    case HangKind::absent: return ranks + " never arrived";
    case HangKind::deadlock:
      return ranks + (cause.ranks.size() == 1 ? " waits for itself" : " wait for each other");
    case HangKind::unknown: return "the cause may lie with " + ranks + ", of which the profile says nothing";
    default: return "no rank waits, but none comes back to MPI";
  }
}

HangCause cause_of_hang(const Run& run, const CodeIndex& code, const Blocked& blocked) {
  const WaitGraph graph(run, code, blocked);
  std::set<int> waiting;
  for (const auto& [rank, snapshot] : blocked) waiting.insert(rank);
  const std::vector<int> unknown = unknown_ranks(run);
  const auto not_waiting = [&](const auto& ranks) {
    return filtered(ranks, [&](int rank) {
      return !blocked.contains(rank) && !std::ranges::binary_search(unknown, rank);
    });
  };
  std::set<int> awaited = graph.awaited_by(waiting);
  if (std::vector<int> absent =
          not_waiting(awaited.empty() ? ranks_of(run) : std::vector(awaited.begin(), awaited.end()));
      !absent.empty())
    return {absent, blocked.empty() ? HangKind::nobody_waits : HangKind::absent};
  const bool all_awaited_wait =
      std::ranges::all_of(awaited, [&](int rank) { return blocked.contains(rank); });
  if (!unknown.empty() && (awaited.empty() || !all_awaited_wait)) return {unknown, HangKind::unknown};
  if (awaited.empty()) return {ranks_of(run), HangKind::deadlock};
  // Dropping those whom nobody waits for leaves the cycles, or the end of a chain. A long chain is cut short.
  constexpr int kMostPasses = 256;
  for (int pass = 0; pass < kMostPasses && awaited != waiting; ++pass) {
    waiting = std::exchange(awaited, graph.awaited_by(awaited));
    if (awaited.empty()) return {{waiting.begin(), waiting.end()}, HangKind::absent};
  }
  return {{awaited.begin(), awaited.end()}, HangKind::deadlock};
}

void add_who_waits(Finding& finding, const CodeIndex& code, const Blocked& blocked) {
  constexpr std::size_t kMostSitesShown = 5;
  std::map<SiteId, std::vector<int>> by_site;
  for (const auto& [rank, snapshot] : blocked) by_site[snapshot->site].push_back(rank);
  std::vector<std::pair<SiteId, std::vector<int>>> sites(by_site.begin(), by_site.end());
  std::ranges::stable_sort(sites, std::greater(), [](const auto& site) { return site.second.size(); });
  sites.resize(std::min(sites.size(), kMostSitesShown));
  for (const auto& [site, ranks] : sites) {
    std::set<int> peers;
    for (const int rank : ranks) peers.insert(blocked.at(rank)->peers.begin(), blocked.at(rank)->peers.end());
    const std::vector awaited(peers.begin(), peers.end());
    const std::string whom = awaited == ranks && ranks.size() > 1 ? "each other" : say_ranks(awaited);
    finding.add_evidence("{} in {}{}.", ranks_that(ranks, "waits", "wait"), code.call_at(site),
                         peers.empty() ? "" : ", for " + whom);
  }
}

void add_where_absent(Finding& finding, const Run& run, CodeIndex& code, int number) {
  const RankSummary* rank = run.find(number);
  const SiteId site = rank != nullptr ? rank->last_site() : kNoSiteId;
  const bool has_site = site != kNoSiteId;
  if (has_site) finding.stack = code.site(site).stack;
  finding.remedy =
      "Find out why it does not get there: a branch that differs between ranks, or a loop that does not end.";
  std::string where = "left no record";
  if (rank != nullptr && has_stopped_writing(*rank, run)) {
    where = formatted("has written no record since {}, so it has been stopped or killed",
                      say_seconds(rank->status.elapsed));
    finding.remedy =
        formatted("Look at that process, and at the state of {}.", run.host_of(rank->status.node));
  } else if (rank != nullptr && rank->has_finished()) {
    where = "has gone on to MPI_Finalize" + (has_site ? " at " + code.label_of(site) : "");
    finding.remedy =
        "Have every rank make the same collective calls, and send what is expected, before MPI_Finalize.";
  } else if (has_site && rank->snapshots.front().call_began >= 0) {
    where = formatted("is in {} instead", code.call_at(site));
  } else if (rank != nullptr) {
    const std::optional<Hotspot> hotspot =
        hotspot_of(latest_stacks(run, code, number, rank->status.last_progress), code);
    if (hotspot) finding.stack = hotspot->stack;
    where = hotspot ? "is " + hotspot->location() : "is outside MPI";
    if (has_site) where += ". Its last call was " + code.call_at(site);
  }
  finding.add_evidence("Rank {} {}.", number, where);
}

}  // namespace

Findings find_hang(const Run& run, CodeIndex& code) {
  const double last_seen = max_of(run.ranks, [](const RankSummary& rank) {
    return rank.has_finished() || rank.integrity == Integrity::stale ? 0 : rank.status.elapsed;
  });
  const double stall = last_seen - run.last_progress;
  if (stall < kShortestHang) return {};
  Blocked blocked;
  for (const RankSummary& rank : run.ranks) {
    const ThreadSnapshot* snapshot = blocked_in(rank, run.last_progress + stall / 2);
    if (snapshot != nullptr && !has_stopped_writing(rank, run)) blocked[rank.rank] = snapshot;
  }
  const double usual = usual_step_seconds(run);
  // With nobody waiting and no steps to compare, it may be one long computation.
  if (stall < kStepsInAHang * usual || (blocked.empty() && !run.steps.are_marked())) return {};

  const HangCause cause = cause_of_hang(run, code, blocked);
  const std::vector<int>& ranks = cause.ranks;
  const bool is_deadlock = cause.kind == HangKind::deadlock;
  Finding finding{.kind = FindingKind::hang,
                  .cost = run.seconds,
                  .seconds = stall,
                  .ranks = ranks,
                  .pattern = is_deadlock ? "deadlock" : "absent"};
  finding.summary =
      formatted("The job hangs: {}. No MPI call has completed for {}{}.", say_cause(cause),
                say_seconds(stall), run.steps.are_marked() ? ", and a step takes " + say_seconds(usual) : "");
  if (is_deadlock) {
    finding.stack = code.site(blocked.at(ranks.front())->site).stack;
    finding.remedy =
        "Make the calls match in order, tag and communicator. For an exchange, use MPI_Sendrecv, or post the "
        "receive first with MPI_Irecv.";
  } else if (cause.kind == HangKind::unknown) {
    finding.remedy = "Get the whole profile, and report again.";
  } else {
    add_where_absent(finding, run, code, ranks.front());
  }
  add_who_waits(finding, code, blocked);
  return {finding};
}

}  // namespace carpool::tool
