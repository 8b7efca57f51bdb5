#include "runtime/mpi/state/stall_report.h"

#include <vector>

#include "runtime/mpi/state/comm_name.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

// A node with a late rank of its own always speaks. Thousands of others would only repeat each other.
constexpr int kMostNodesThatOnlyWait = 4;
constexpr std::size_t kMostRanksNamed = 8;

std::string ranks_in_words(const std::vector<int>& ranks, const MpiNetwork& network) {
  std::string words = ranks.size() == 1 ? "rank" : "ranks";
  for (std::size_t index = 0; index < std::min(ranks.size(), kMostRanksNamed); ++index)
    words += formatted("{} {}", index == 0 ? "" : ",", network.rank_in_party(ranks[index]));
  return ranks.size() > kMostRanksNamed ? formatted("{} and {} more", words, ranks.size() - kMostRanksNamed)
                                        : words;
}

}  // namespace

void StallReport::note_stuck_for(std::chrono::nanoseconds time) {
  const std::chrono::seconds limit = engine_.process().settings().stall_warning;
  if (time < limit || limit.count() == 0) return;
  const Agreement& agreement = engine_.agreement();
  const Team& team = *agreement.team;
  const std::uint64_t call = team.front(team.own_seat()).entered;
  if (team.front(0).reported >= call) return;

  std::vector<int> absent;
  for (int seat = 0; seat < team.seats(); ++seat) {
    if (team.front(seat).entered < call) absent.push_back(team.rank(seat));
  }
  if (absent.empty() && agreement.layout->node_of(agreement.rank()) >= kMostNodesThatOnlyWait) return;
  const MpiNetwork& network = engine_.network();
  const std::vector<int> awaited = network.awaited_peers();
  // The rank that sends for the node knows more, and has the first word.
  if (absent.empty() && awaited.empty() && time < 2 * limit) return;
  if (team.front(0).reported.exchange(call) == call) return;

  std::string whom = "the other ranks of its node, which have all begun the call";
  if (!awaited.empty())
    whom = formatted("{} on another node, or for a rank beside it", ranks_in_words(awaited, network));
  if (!absent.empty())
    whom = formatted("{}, which {} not begun the call", ranks_in_words(absent, network),
                     absent.size() == 1 ? "has" : "have");
  const std::string_view name = name_of(operation_);
  warn(formatted(
      "rank {} has waited {} s in {} on {} for {}. It goes on waiting. If the program does not wait here "
      "without Carpool, run it with --skip {}.",
      network.rank_in_party(agreement.rank()), std::chrono::duration_cast<std::chrono::seconds>(time).count(),
      name, name_of_comm(engine_.users_comm()), whom, name));
}

}  // namespace carpool::runtime
