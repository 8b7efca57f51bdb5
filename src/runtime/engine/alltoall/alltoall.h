// One rank's part in a team's all-to-all calls. Each block takes one of three paths, which progress side by
// side: shared memory within the node (IntraNode), a bundle if it is small (Packer and Leader), or a message
// of its own (Direct, or DirectSwap in place).
#pragma once

#include "common/settings.h"
#include "runtime/engine/alltoall/direct.h"
#include "runtime/engine/alltoall/intra_node.h"
#include "runtime/engine/alltoall/leader.h"
#include "runtime/engine/alltoall/packer.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/network.h"
#include "runtime/engine/progress/task.h"
#include "runtime/engine/team_config.h"

namespace carpool::runtime {

class AlltoallTask final : public Task {
 public:
  AlltoallTask(const TeamConfig& team_config, const Settings& settings, Network& network);

  void start(CollectiveArgs& call) { start(call, team_config_.schedule.steps); }
  // For a call that has no blocks for the nodes outside `steps`.
  void start(CollectiveArgs& call, Schedule::Steps steps);
  Progress advance() override;
  Event awaited_event() const override;

 private:
  bool advance_inter_node();
  void announce_known_blocks();
  bool has_all_announcements() const;

  const TeamConfig& team_config_;
  Network& network_;
  int rank_;
  IntraNode intra_node_;
  Packer packer_;
  Leader leader_;
  Direct direct_;
  DirectSwap swap_;
  CollectiveArgs* call_ = nullptr;
  bool awaits_announcements_ = false;
  bool must_copy_own_block_ = false;
  bool uses_network_ = false;  // Bundles or direct messages are unfinished.
};

// A call among neighbours is an Alltoallv. That sends a message to every node, and so suits only a few.
inline bool has_few_nodes(const TeamConfig& team) {
  constexpr int kMostNodes = 32;
  return team.layout->nodes() <= kMostNodes;
}

inline constexpr Algorithm kAmongNeighbours{.suits = has_few_nodes};

}  // namespace carpool::runtime
