// One rank's part in the all-to-all calls of one communicator. The protocols run side by side.
#pragma once

#include "common/settings.h"
#include "runtime/engine/alltoall/direct.h"
#include "runtime/engine/alltoall/direct_swap.h"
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

  void start(CollectiveArgs& call) { start(call, team_config_.schedule.trips); }
  // The call has no blocks for nodes to which there is no trip.
  void start(CollectiveArgs& call, Schedule::Trips trips);
  Progress advance() override;
  Event awaited_event() const override;

 private:
  bool advance_abroad();
  void announce_known_blocks();
  bool has_all_announcements() const;

  const TeamConfig& team_config_;
  Network& network_;
  int rank_;
  IntraNode node_;
  Packer packer_;
  Leader leader_;
  Direct direct_;
  DirectSwap swap_;
  CollectiveArgs* call_ = nullptr;
  bool awaits_announcements_ = false;
  bool owes_own_block_ = false;
  bool is_abroad_ = false;  // Work with other nodes is under way.
};

}  // namespace carpool::runtime
