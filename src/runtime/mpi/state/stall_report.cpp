#include "runtime/mpi/state/stall_report.h"

#include <vector>

#include "runtime/mpi/state/comm_name.h"
#include "runtime/mpi/state/mpi_team.h"

namespace carpool::runtime {
namespace {

// A node with a late rank of its own always reports. Thousands of others would only repeat each other.
constexpr int kMostNodesThatOnlyWait = 4;
constexpr std::size_t kMostRanksNamed = 8;

std::string ranks_in_words(const std::vector<int>& ranks, const MpiNetwork& network) {
  std::string words = ranks.size() == 1 ? "rank" : "ranks";
  for (std::size_t index = 0; index < std::min(ranks.size(), kMostRanksNamed); ++index)
    words += formatted("{} {}", index == 0 ? "" : ",", network.rank_in_context(ranks[index]));
  return ranks.size() > kMostRanksNamed ? formatted("{} and {} more", words, ranks.size() - kMostRanksNamed)
                                        : words;
}

}  // namespace

void StallReport::note_stuck_for(std::chrono::nanoseconds time) {
  const std::chrono::seconds limit = team_.process().settings().stall_warning;
  if (time < limit || limit.count() == 0) return;
  const TeamConfig& team_config = team_.config();
  const NodeGroup& group = *team_config.group;
  const std::uint64_t call = group.control(group.local_rank()).entered;
  if (group.control(0).reported >= call) return;

  std::vector<int> absent;
  for (int local_rank = 0; local_rank < group.node_size(); ++local_rank) {
    if (group.control(local_rank).entered < call) absent.push_back(group.rank(local_rank));
  }
  if (absent.empty() && team_config.layout->node_of(team_config.rank()) >= kMostNodesThatOnlyWait) return;
  const MpiNetwork& network = team_.network();
  const std::vector<int> awaited = network.awaited_peers();
  // The rank that sends for the node knows more, and gets to report first.
  if (absent.empty() && awaited.empty() && time < 2 * limit) return;
  if (group.control(0).reported.exchange(call) == call) return;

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
      network.rank_in_context(team_config.rank()),
      std::chrono::duration_cast<std::chrono::seconds>(time).count(), name, name_of_comm(team_.users_comm()),
      whom, name));
}

}  // namespace carpool::runtime
