#include "support/cluster.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

namespace carpool::testing {

using namespace runtime;

NodeKeys nodes_of(const std::vector<int>& node_sizes) {
  NodeKeys keys;
  for (std::size_t node = 0; node < node_sizes.size(); ++node)
    keys.insert(keys.end(), node_sizes[node], node);
  return keys;
}

bool has_room_for_cluster(int ranks, std::size_t bytes) {
  constexpr int kOtherFiles = 100;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  const auto memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return setrlimit(RLIMIT_NOFILE, &files) == 0 &&
         files.rlim_cur >= static_cast<rlim_t>(ranks) + kOtherFiles && memory >= bytes + bytes / 2 &&
         std::filesystem::space(default_settings().arena_directory).available >= bytes;
}

std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

Cluster::Cluster(NodeKeys nodes, Settings settings, int present)
    : nodes_(std::move(nodes)), settings_(std::move(settings)) {
  while (ranks() < (present > 0 ? present : std::ssize(nodes_)))
    node_contexts_.emplace_back(settings_, segments_);
}

std::vector<std::variant<TeamConfig, Reason>> Cluster::set_up() {
  std::deque<SetUp> set_ups;
  std::vector<SetUpAddress> addresses(nodes_.size());
  std::vector<SetUpStatus> statuses(nodes_.size());
  for (int rank = 0; rank < std::ssize(nodes_); ++rank) {
    addresses[rank] = rank < ranks() ? set_ups.emplace_back(node_context(rank), rank).address(0, 0)
                                     : addresses[rank % ranks()];
    addresses[rank].node_key = nodes_[rank];
  }
  for (int rank = 0; rank < std::ssize(nodes_); ++rank)
    statuses[rank] = rank < ranks() ? set_ups[rank].attach(addresses) : statuses[rank % ranks()];
  std::vector<std::variant<TeamConfig, Reason>> outcomes;
  outcomes.reserve(set_ups.size());
  for (SetUp& set_up : set_ups) outcomes.push_back(set_up.conclude(statuses));
  return outcomes;
}

}  // namespace carpool::testing
