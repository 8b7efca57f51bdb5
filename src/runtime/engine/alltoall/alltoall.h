// One rank's part in the all-to-all calls of one communicator. The roads run side by side.
#pragma once

#include "common/settings.h"
#include "runtime/engine/team_config.h"
#include "runtime/engine/collective_args.h"
#include "runtime/engine/alltoall/leader.h"
#include "runtime/engine/alltoall/direct.h"
#include "runtime/engine/alltoall/direct_swap.h"
#include "runtime/engine/network.h"
#include "runtime/engine/alltoall/intra_node.h"
#include "runtime/engine/alltoall/packer.h"
#include "runtime/engine/progress/task.h"

namespace carpool::runtime {

class Exchange final : public Task {
 public:
  Exchange(const Agreement& agreement, const Settings& settings, Network& network);

  void start(Call& call) { start(call, agreement_.timetable.trips); }
  // The call has no blocks for nodes to which there is no trip.
  void start(Call& call, Timetable::Trips trips);
  Progress advance() override;
  News wish() const override;

 private:
  bool advance_abroad();
  void announce_known_blocks();
  bool has_all_announcements() const;

  const Agreement& agreement_;
  Network& network_;
  int rank_;
  NodeExchange node_;
  Rider rider_;
  Carrier carrier_;
  Direct direct_;
  DirectSwap swap_;
  Call* call_ = nullptr;
  bool awaits_announcements_ = false;
  bool owes_own_block_ = false;
  bool is_abroad_ = false;  // Work with other nodes is under way.
};

}  // namespace carpool::runtime
