#pragma once

#include <deque>
#include <vector>

#include "runtime/engine/part.h"
#include "runtime/engine/team.h"
#include "support/cluster.h"
#include "support/wire.h"

namespace carpool::testing {

using namespace runtime;

// One communicator of all the cluster's ranks, which runs the real algorithms through their seams.
class Crew {
 public:
  explicit Crew(Cluster& cluster);

  NodeGroup& group(int rank) { return *agreements_[rank].group; }
  Reason refusal() const { return refusal_; }
  const Wire::End& network(int rank) const { return networks_[rank]; }

  // Each makes the calls on all ranks, checks every byte, and gives the traffic of all together.
  // One thread advances ranks in a seeded random order, and reports a deadlock.
  Traffic run_shuffled(const std::vector<Order>& calls, std::uint64_t seed);
  // Each rank has a thread, and waits as it would in a job.
  Traffic run_on_threads(const std::vector<Order>& calls);

 private:
  Task& start(const Order& order, int rank, std::unique_ptr<Part>& part);

  Cluster& cluster_;
  Reason refusal_ = Reason::none;
  Wire wire_;
  std::deque<Wire::End> networks_;
  std::deque<TeamConfig> agreements_;
  std::deque<Team> fleets_;
};

}  // namespace carpool::testing
